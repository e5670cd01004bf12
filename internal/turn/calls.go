package turn

import (
	"context"
	"errors"

	"waybill/internal/dispatch"
	"waybill/internal/ledger"
)

// runCalls runs the open calls side by side, until work ends. Each commits its own outcome.
func (r runner) runCalls(ctx, work context.Context) error {
	var open []*call
	r.cursor.Peek(func() { open = append(open, r.state.open...) })
	lent, missing := r.loansFor(open)
	if missing != nil {
		return r.record(work, ended(ledger.TurnPaused, missing)...)
	}
	running := make([]*dispatch.Call, len(open))
	for i, c := range open {
		var err error
		if running[i], err = r.dispatcher.Resume(work, r.cursor, &c.Record, lent[i]); err != nil {
			return errors.Join(err, cancelIfStopped(ctx, work, running[:i]))
		}
	}
	if !awaitAll(work, running) {
		return cancelIfStopped(ctx, work, running)
	}
	var errs error
	for _, c := range running {
		errs = errors.Join(errs, c.Err())
	}
	return errs
}

// cancelIfStopped leaves the calls to the dispatcher if the turn is to go on elsewhere,
// or after a restart. On a full disk a call cannot end, so only ctx bounds the wait.
func cancelIfStopped(ctx, work context.Context, calls []*dispatch.Call) error {
	if errors.Is(context.Cause(work), errStopped) {
		for _, c := range calls {
			c.Cancel(errStopped)
		}
		awaitAll(ctx, calls)
	}
	return work.Err()
}

// awaitAll reports whether the calls were done with ctx still going.
func awaitAll(ctx context.Context, calls []*dispatch.Call) bool {
	for _, c := range calls {
		select {
		case <-c.Done():
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
