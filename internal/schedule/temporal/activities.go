package temporal

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/turn"
)

// advance runs a turn on this node. The turn does not end with the activity: while
// Temporal is away it may as well go on, since the ledger stops it if another node
// takes over. If only another node can run it, advance names that one.
func (s *Scheduler) advance(ctx context.Context, id string) (elsewhere string, _ error) {
	done := make(chan struct{})
	for {
		earlier, busy := s.running.LoadOrStore(id, done)
		if !busy {
			break
		}
		if err := beatUntil(ctx, earlier.(chan struct{})); err != nil {
			return "", err
		}
	}
	var failure error
	go func() {
		defer close(done)
		defer s.running.Delete(id)
		failure = s.Engine.Advance(s.life, id)
	}()
	if err := beatUntil(ctx, done); err != nil || failure == nil || fault.Is(failure, ledger.CodeNotFound) {
		return "", err
	}
	if lent, ok := errors.AsType[turn.LentElsewhere](failure); ok {
		return lent.Node, nil
	}
	return "", heldUp(failure)
}

func (s *Scheduler) writeOff(ctx context.Context, id, node string) error {
	if err := s.Engine.WriteOff(ctx, id, node); err != nil && !fault.Is(err, ledger.CodeNotFound) {
		return heldUp(err)
	}
	return nil
}

func heldUp(failure error) error {
	// Only the code goes into the history: a message may quote a payload.
	return temporal.NewApplicationErrorWithOptions(fault.From(failure).Code, "held-up", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
}

// alive lasts as long as the node.
func (s *Scheduler) alive(ctx context.Context) error { return beatUntil(ctx, s.life.Done()) }

func answer(context.Context) error { return nil }

func (s *Scheduler) adopt(ctx context.Context, node string) (err error) {
	if node == s.Dispatcher.Node {
		return nil // It is not gone after all.
	}
	done := make(chan struct{})
	go func() { _ = beatUntil(ctx, done) }()
	defer close(done)
	s.Logger.Info("taking over the calls of a node that is gone", "node", node)
	if err := s.Gone(ctx, node); err != nil {
		return err
	}
	return s.Dispatcher.Adopt(ctx, node)
}

func beatUntil(ctx context.Context, done <-chan struct{}) error {
	for ticker := time.Tick(heartbeat); ; {
		select {
		case <-ticker:
			activity.RecordHeartbeat(ctx)
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
