// Package fault is the one shape in which Waybill reports a failure: to the
// user, to the model, in the API and in the ledger.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// A Party is the side that the evidence points to.
type Party string

// The parties to a call.
const (
	Model   Party = "model"
	Server  Party = "server"
	Network Party = "network"
	Client  Party = "client"
	User    Party = "user"
	Waybill Party = "waybill"
)

// A Fault says who failed, what was seen and what to do about it. Faults are
// stored and shared, so they are never changed and never hold a secret.
type Fault struct {
	Party Party `json:"party"`
	// Code is stable and kebab-case: programs may branch on it.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Evidence is what was observed, such as an exit status and the tail of stderr.
	Evidence string `json:"evidence,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
}

// New returns a fault whose message is formatted as by fmt.Sprintf.
func New(party Party, code, format string, args ...any) *Fault {
	return &Fault{Party: party, Code: code, Message: fmt.Sprintf(format, args...)}
}

// From returns the fault in err's chain. An error that names no party is
// Waybill's own.
func From(err error) *Fault {
	if f, ok := errors.AsType[*Fault](err); ok {
		return f
	}
	return New(Waybill, "internal", "%v", err)
}

// Is reports whether err's chain holds a fault with this code.
func Is(err error, code string) bool {
	f, ok := errors.AsType[*Fault](err)
	return ok && f.Code == code
}

// WithEvidence returns a copy of f that says what was seen.
func (f *Fault) WithEvidence(format string, args ...any) *Fault {
	c := *f
	c.Evidence = fmt.Sprintf(format, args...)
	return &c
}

// WithRemedy returns a copy of f that says what to do.
func (f *Fault) WithRemedy(format string, args ...any) *Fault {
	c := *f
	c.Remedy = fmt.Sprintf(format, args...)
	return &c
}

func (f *Fault) Error() string { return f.Message + " [" + f.Code + "]" }

// Report is the whole fault as plain text. People and models get the same one.
func (f *Fault) Report() string {
	var b strings.Builder
	b.WriteString(f.Error())
	for _, row := range [][2]string{{"party", string(f.Party)}, {"seen", f.Evidence}, {"fix", f.Remedy}} {
		if text := strings.TrimSpace(row[1]); text != "" {
			fmt.Fprintf(&b, "\n  %s: %s", row[0], strings.ReplaceAll(text, "\n", "\n    "))
		}
	}
	return b.String()
}
