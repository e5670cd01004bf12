package turn

import (
	"context"
	"errors"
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

// lent returns the event, if one is needed, that keeps a turn on the node with its loans.
func (e *Engine) lent(loans Loans) []ledger.Event {
	if len(loans) == 0 || e.dispatcher.Node == "" {
		return nil
	}
	return []ledger.Event{{Body: &ledger.ServersLent{Node: e.id}}}
}

func (s *state) lentElsewhere(runner string) bool {
	return s.turn.lender != "" && s.turn.lender != runner
}

// LentElsewhere is the error of an Advance that has to be made on another node.
type LentElsewhere struct{ Node string }

func (e LentElsewhere) Error() string { return "the turn's servers are lent to " + e.Node }

func (r runner) whyYield() (err error) {
	err = errTakenOver
	r.cursor.Peek(func() {
		if r.state.lentElsewhere(r.id) {
			err = LentElsewhere{r.state.turn.lender}
		}
	})
	return err
}

// WriteOff lets any node run a turn whose loans were on one that is gone. If it comes
// to need them, it pauses until its caller rejoins it.
func (e *Engine) WriteOff(ctx context.Context, id, node string) error {
	return e.with(ctx, id, func(c *conversation) error { return c.writeOff(ctx, node) })
}

func (c *conversation) writeOff(ctx context.Context, node string) error {
	return c.cursor.Update(ctx, func() ([]ledger.Event, error) {
		if !c.state.Active || c.state.turn.lender != node {
			return nil, nil
		}
		return []ledger.Event{{Body: &ledger.ServersLent{}}}, nil
	})
}

// leaveCluster lets a daemon on its own run a turn of a ledger that came from a cluster.
func (r runner) leaveCluster(ctx context.Context) error {
	var lender string
	if r.cursor.Peek(func() { lender = r.state.turn.lender }); lender == "" || r.dispatcher.Node != "" {
		return nil
	}
	return r.writeOff(ctx, lender)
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

// ReturnLoans closes the loans of turns that have ended on another node.
func (e *Engine) ReturnLoans(ctx context.Context) (errs error) {
	e.mu.Lock()
	ids := slices.Collect(maps.Keys(e.loans))
	e.mu.Unlock()
	for _, id := range ids {
		err := e.with(ctx, id, func(c *conversation) error {
			runner{Engine: e, conversation: c}.returnLoans()
			return nil
		})
		if !fault.Is(err, ledger.CodeNotFound) { // It may be just about to be created.
			errs = errors.Join(errs, err)
		}
	}
	return errs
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
