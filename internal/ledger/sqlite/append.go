package sqlite

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"waybill/internal/ledger"
)

const (
	// maxPooled keeps one huge commit from pinning its buffer.
	maxPooled = 256 << 10
	maxGroup  = 128
	// Once so many commits in a row were each to another stream than the one before,
	// several writers are at work, and it pays to let them join a group.
	busy = 4
)

var (
	commits = sync.Pool{New: func() any { return new(commit) }}

	errClosed = errors.New("the ledger is closed")
	// These two send a commit round again.
	errNotInMemory = errors.New("the stream must be looked up")
	errBehind      = errors.New("the database has fallen behind")
)

// A commit is one Append on its way into the journal.
type commit struct {
	encoder
	stream string
	last   ledger.Seq
	events []ledger.Event

	// stored is the stream's last Seq in the database, as of Store.epoch lookedUpIn.
	stored     ledger.Seq
	lookedUpIn int64

	// These belong to Store.mu.
	done bool
	err  error
}

// Append implements ledger.Log.
func (s *Store) Append(ctx context.Context, stream string, last ledger.Seq, events ...ledger.Event) error {
	if len(events) == 0 {
		return nil
	}
	ledger.Stamp(events, last)
	c, _ := commits.Get().(*commit)
	*c = commit{encoder: c.encoder, stream: stream, last: last, events: events}
	err := c.encode(stream, events)
	if err == nil {
		err = s.commit(ctx, c)
	}
	if c.events, c.large = nil, nil; cap(c.out) <= maxPooled {
		commits.Put(c)
	}
	if err != nil {
		return s.explain(fmt.Errorf("append to %s: %w", stream, err))
	}
	if slices.ContainsFunc(events, ledger.Event.Durable) {
		err = s.flush()
	}
	s.Notify(stream, events)
	return err
}

func (s *Store) flush() error {
	err := s.journal.Sync()
	if err != nil {
		s.flushFailed.Store(true)
		return s.explain(err)
	}
	return nil
}

func (s *Store) commit(ctx context.Context, c *commit) (err error) {
	for err == nil {
		switch err = s.join(c); {
		case errors.Is(err, errNotInMemory):
			c.stored, err = s.lastStored(ctx, c.stream)
		case errors.Is(err, errBehind):
			err = s.settle() // Waiting for the database bounds our memory.
		default:
			return err
		}
	}
	return err
}

func (s *Store) lastStored(ctx context.Context, stream string) (last ledger.Seq, err error) {
	err = s.lastRun.QueryRowContext(ctx, stream).Scan(&last)
	return last, err
}

// join puts c into the next group, and returns once that is written. Whoever gets
// to the lock first writes for all, so there is no writer to wake and no timer.
func (s *Store) join(c *commit) error {
	s.mu.Lock()
	c.done, s.waiting = false, append(s.waiting, c)
	if s.interleaved >= busy {
		s.mu.Unlock()
		runtime.Gosched()
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	for !c.done {
		s.writeGroup()
	}
	return c.err
}

// writeGroup deals with the waiting commits. It is called with mu held.
func (s *Store) writeGroup() {
	group, later := s.group[:0], s.waiting[:0]
	for _, c := range s.waiting {
		if slices.ContainsFunc(group, func(other *commit) bool { return other.stream == c.stream }) || len(group) == maxGroup {
			later = append(later, c)
		} else if c.done, c.err = true, s.admit(c); c.err == nil {
			group = append(group, c)
			s.journal.Add(c.out, c.large...)
		}
	}
	if s.group, s.waiting = group, later; len(group) >= crowd {
		wantSpare()
	}
	err, before := s.journal.Write(), s.open.size
	for _, c := range group {
		if c.err = err; err == nil {
			s.open.add(c.stream, c.events, c.encoded())
			s.noteStream(c.stream)
		}
	}
	if before < fullBatch && s.open.size >= fullBatch {
		s.settleIn(0)
	} else if before == 0 && s.open.size > 0 {
		s.settleIn(settleDelay)
	}
}

func (s *Store) noteStream(stream string) {
	if s.interleaved++; stream == s.lastStream {
		s.interleaved = 0
	}
	s.lastStream = stream
}

// admit says why c cannot be written now, or returns nil.
func (s *Store) admit(c *commit) error {
	newest, known := s.newest(c.stream)
	if !known {
		if newest = c.stored; c.lookedUpIn != s.epoch {
			c.lookedUpIn = s.epoch
			return errNotInMemory
		}
	}
	switch _, erasing := s.erasing[c.stream]; {
	case s.closed:
		return errClosed
	case erasing:
		return errBehind // It may yet be spared.
	case newest == 0 && c.last > 0:
		return ledger.NotFound("stream", c.stream)
	case newest != c.last:
		return ledger.ErrConflict
	case s.stuck != nil && slices.ContainsFunc(c.events, ledger.Event.NewWork):
		return s.stuck
	case s.open.size > maxBatch:
		return errBehind
	}
	return nil
}

// newest returns the last Seq of a stream, if that is known without the database.
func (s *Store) newest(stream string) (last ledger.Seq, known bool) {
	for _, b := range [...]*batch{s.open, s.settling} {
		if events := b.events(stream); events != nil {
			return lastSeq(events), true
		}
	}
	return 0, !ledger.IsConversationID(stream) && stream > s.newestCall
}
