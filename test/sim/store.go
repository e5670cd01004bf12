package sim

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"waybill/internal/ledger"
	"waybill/test/sim/memory"
)

// A store is the disk as one daemon sees it.
type store struct {
	*memory.Store
	daemon *daemon
}

// Append takes the steps that the real store does: a commit can be read once it is
// written, and is announced once it is as safe as it has to be.
func (s store) Append(ctx context.Context, stream string, last ledger.Seq, events ...ledger.Event) error {
	w := s.daemon.world
	if !s.boundary("before a commit") {
		return errDead
	}
	if ctx.Err() != nil && w.odds(2) {
		return ctx.Err()
	}
	if err := w.disk.refusal(events); err != nil {
		w.reach("a commit is refused")
		return err
	}
	if err := s.Write(stream, last, events); err != nil {
		w.reach("two writers collide")
		return err
	}
	w.disk.written(stream, last)
	w.committed(stream, events)
	if !s.boundary("after a commit") {
		return errDead
	}
	var err error
	if slices.ContainsFunc(events, ledger.Event.Durable) {
		if err = w.flush(); !s.boundary("after a flush") {
			return errDead
		}
	}
	if err == nil {
		w.checkAnnounced(stream, events)
	}
	s.Notify(stream, events)
	return err
}

// boundary is a point at which a schedule may have the daemon crash. It reports whether
// the daemon lives.
func (s store) boundary(label string) bool {
	if !s.daemon.next(label) {
		return false
	}
	w := s.daemon.world
	if w.result.Boundaries++; w.result.Boundaries == w.schedule.Boundary {
		w.crash(w.schedule.Crash)
	}
	return !s.daemon.dead()
}

// usable says why the store can be neither read nor written.
func (s store) usable(ctx context.Context) error {
	switch {
	case s.daemon.dead():
		return errDead
	case s.daemon.world.disk.unusable():
		return errIO
	}
	return ctx.Err()
}

func (s store) Since(ctx context.Context, stream string, seq ledger.Seq) iter.Seq2[ledger.Event, error] {
	if err := s.usable(ctx); err != nil {
		return func(yield func(ledger.Event, error) bool) { yield(ledger.Event{}, err) }
	}
	return s.Store.Since(ctx, stream, seq)
}

func (s store) Calls(ctx context.Context, filter ledger.CallFilter) ([]ledger.Call, error) {
	calls, err := s.Store.Calls(ctx, filter)
	return calls, cmp.Or(s.usable(ctx), err)
}

func (s store) SetValue(ctx context.Context, kind, key string, value []byte) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	return s.Store.SetValue(ctx, kind, key, value)
}

// NewLocker implements ledger.Arbiter, so the scheduler decides every race for a cursor.
func (s store) NewLocker() sync.Locker { return &lock{s.daemon, make(chan struct{}, 1)} }

type lock struct {
	daemon *daemon
	held   chan struct{}
}

// cursorLabel is the commonest line of a trace, and the least telling.
const cursorLabel = "a cursor is taken"

func (l *lock) Lock() {
	l.daemon.park(&effect{label: cursorLabel, ready: func() bool { return len(l.held) == 0 }})
	l.held <- struct{}{}
}

func (l *lock) Unlock() { <-l.held }
