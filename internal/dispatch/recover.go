package dispatch

import (
	"context"
	"fmt"
	"time"

	"waybill/internal/fault"
	"waybill/internal/ledger"
)

// collectWindow is how long after it made a call a caller may come back for it.
const collectWindow = 10 * time.Minute

var errNotSent = fault.New(fault.Waybill, "interrupted", "Waybill stopped before the call was sent").WithRemedy("make the call again")

// Recover takes up what an earlier run of the daemon left open outside
// conversations, whose turns take up their own calls.
func (d *Dispatcher) Recover(ctx context.Context) error {
	if err := d.loadApprovals(ctx); err != nil {
		return err
	}
	open, err := d.store.Calls(ctx, ledger.CallFilter{States: ledger.OpenStates})
	if err != nil {
		return err
	}
	for _, call := range open {
		if call.Conversation != "" {
			continue
		}
		if err := d.recoverCall(ctx, call.ID); err != nil {
			return fmt.Errorf("recover call %s: %w", call.ID, err)
		}
	}
	return nil
}

func (d *Dispatcher) recoverCall(ctx context.Context, id string) error {
	c := d.newLoneCall(id, id, 0)
	if err := c.cursor.Read(ctx, func() {}); err != nil {
		return err
	}
	r := c.record
	switch {
	case d.worthResuming(r):
		_, err := d.Resume(c.cursor, r, nil)
		return err
	case r.Sends > 0:
		return c.cursor.Append(ctx, r.event(&ledger.CallEnded{State: ledger.Unknown, Fault: errInterrupted}, nil))
	}
	return c.cursor.Append(ctx, r.event(&ledger.CallEnded{State: ledger.Failed, Fault: errNotSent}, nil))
}

// worthResuming reports whether to go on with a call whose caller is gone. It is,
// if a person has the next word, or if it is harmless and may yet be collected. A
// write that merely waited its turn must not surprise anyone by running later.
func (d *Dispatcher) worthResuming(r *Record) bool {
	if server := d.config.Current().Server(r.Server); server == nil || server.Private && r.Door == ledger.DoorGateway {
		return false // The instance that it was meant for is gone.
	}
	if r.State == ledger.AwaitingApproval || r.returned {
		return true
	}
	return (r.Repeatable || r.Approved) && time.Since(r.ReceivedAt) < collectWindow
}
