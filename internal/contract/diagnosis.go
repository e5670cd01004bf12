package contract

import "waybill/internal/fault"

// A Severity is how much a finding matters, and how a check came out.
type Severity string

// The severities. Only a check can be OK or Skipped.
const (
	SeverityError   Severity = "error"   // real clients fail or hang
	SeverityWarning Severity = "warning" // some clients suffer, or may
	SeverityInfo    Severity = "info"
	SeverityOK      Severity = "ok"
	SeveritySkipped Severity = "skipped"
)

// A Diagnosis is what the doctor found. Each server's findings are worst first.
type Diagnosis struct {
	Servers  []Examination `json:"servers"`
	Findings []Finding     `json:"findings"`
}

// An Examination is the checks that were run on one server.
type Examination struct {
	Name string `json:"name"`
	// Target is the command or the address, without secrets.
	Target    string `json:"target"`
	Transport string `json:"transport"`
	// Identity is the name and version that the server gives itself.
	Identity string `json:"identity,omitempty"`
	// Revisions are those that the server was seen to speak, newest first.
	Revisions []string `json:"revisions"`
	Millis    float64  `json:"ms"`
	Checks    []Check  `json:"checks"`
}

// A Check is one thing that the doctor tried.
type Check struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	// Status is the severity of its worst finding, if it has any.
	Status Severity `json:"status"`
	Detail string   `json:"detail"`
	Millis float64  `json:"ms"`
}

// A Finding is a fault that a check turned up.
type Finding struct {
	fault.Fault
	Severity Severity `json:"severity"`
	Server   string   `json:"server"`
	Check    string   `json:"check"`
	// Rule is what the finding rests on: a part of the specification, or a client that it breaks.
	Rule string `json:"rule"`
}

// Count counts the findings of one severity.
func (d Diagnosis) Count(severity Severity) (n int) {
	for _, f := range d.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}
