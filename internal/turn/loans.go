package turn

import (
	"context"
	"maps"
	"slices"

	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/upstream"
)

// CodeLoanMissing is the fault of a turn that is paused until its caller rejoins it.
const CodeLoanMissing = "caller-needed"

// Loans are servers, by name, that a caller connects with a URL or a token of its
// own. Neither is ever stored, so a loan does not outlive the process.
//
// The engine takes out of the map those that it keeps, and closes them when the
// turn ends. The caller closes the rest.
type Loans map[string]*upstream.Server

// Close ends the servers.
func (l Loans) Close() {
	for _, server := range l {
		server.Close()
	}
}

// swapLoans takes loans for a conversation, and returns those that it had.
func (e *Engine) swapLoans(id string, loans Loans) (before Loans) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before = e.loans[id]
	if delete(e.loans, id); len(loans) > 0 {
		e.loans[id] = maps.Clone(loans)
		clear(loans)
	}
	return before
}

// updateLending is update for a decision that leaves a turn under way unless it
// fails. That turn gets the loans, unless it is one that already has its own.
func (e *Engine) updateLending(ctx context.Context, id string, loans Loans, decide func(*state) ([]ledger.Event, error)) error {
	var taken bool
	var stale Loans
	lent := e.lent(loans)
	err := e.update(ctx, id, func(s *state) ([]ledger.Event, error) {
		events, err := decide(s)
		if err == nil && !taken && (!s.Active || e.loansOf(id) == nil) {
			stale, taken = e.swapLoans(id, loans), true
		}
		if err == nil && taken {
			events = slices.Concat(events, lent)
		}
		return events, err
	})
	if stale.Close(); taken && err != nil {
		e.swapLoans(id, nil).Close()
	}
	return err
}

func (e *Engine) loansOf(id string) Loans {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.loans[id]
}

// loansFor returns the lent server of each call, or nil for one of the pool's.
func (r runner) loansFor(calls []*call) (servers []*upstream.Server, missing *fault.Fault) {
	r.cursor.Peek(func() {
		servers = make([]*upstream.Server, len(calls))
		for i, c := range calls {
			if r.state.brief == nil || !slices.Contains(r.state.brief.Lent, c.Server) {
				continue
			}
			if servers[i] = r.loansOf(r.state.ID)[c.Server]; servers[i] == nil {
				missing = fault.New(fault.Waybill, CodeLoanMissing, "Waybill does not store the URL or token of server %q, and no longer has them", c.Server).
					WithRemedy("repeat the request with the same Idempotency-Key")
			}
		}
	})
	return servers, missing
}

// returnLoans closes a conversation's loans, unless another turn has begun.
func (r runner) returnLoans() {
	var loans Loans
	r.cursor.Peek(func() {
		if !r.state.Active {
			loans = r.swapLoans(r.state.ID, nil)
		}
	})
	loans.Close()
}
