package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"waybill/internal/ledger"
	"waybill/internal/ledger/journal"
)

// maxPooled keeps one huge commit from pinning its buffer.
const maxPooled = 256 << 10

var (
	encoders  = sync.Pool{New: func() any { return new(encoder) }}
	errClosed = errors.New("the ledger is closed")
)

// A commit is a record of the journal: the stream's id, the number of events, the
// events, and then their large payloads.
type commit struct {
	stream  string
	last    ledger.Seq
	events  []ledger.Event
	head    []byte // the record up to the large payloads
	encoded []byte // the events within head
	large   [][]byte
}

// Append implements ledger.Log.
func (s *Store) Append(ctx context.Context, stream string, last ledger.Seq, events ...ledger.Event) error {
	if len(events) == 0 {
		return nil
	}
	ledger.Stamp(events, last)
	enc, _ := encoders.Get().(*encoder)
	c := commit{stream: stream, last: last, events: events}
	err := c.encode(enc)
	if err == nil {
		err = s.write(ctx, &c)
	}
	if cap(enc.out) <= maxPooled {
		encoders.Put(enc)
	}
	if err != nil {
		return s.explain(fmt.Errorf("append to %s: %w", stream, err))
	}
	if slices.ContainsFunc(events, ledger.Event.Durable) {
		err = s.explain(s.journal.Sync())
	}
	s.Notify(stream, events)
	return err
}

// encode lays out the record in enc.
func (c *commit) encode(enc *encoder) error {
	enc.out = appendField(append(enc.out[:0], make([]byte, journal.HeaderSize)...), c.stream)
	enc.out = appendNumber(enc.out, len(c.events))
	start := len(enc.out)
	for _, e := range c.events {
		if err := enc.event(c.stream, e); err != nil {
			return err
		}
		if len(e.Payload) > maxInline {
			c.large = append(c.large, e.Payload)
		}
	}
	c.head, c.encoded = enc.out, enc.out[start:]
	return nil
}

func (s *Store) write(ctx context.Context, c *commit) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.open.size > maxBatch && !s.closed {
		// The database has fallen behind. Waiting for it bounds our memory.
		s.mu.Unlock()
		err := s.settle()
		s.mu.Lock()
		if err != nil {
			return err
		}
	}
	newest, err := s.newest(ctx, c.stream)
	switch {
	case err != nil:
		return err
	case s.closed:
		return errClosed
	case newest == 0 && c.last > 0, c.stream == s.erasing:
		return ledger.NotFound("stream", c.stream)
	case newest != c.last:
		return ledger.ErrConflict
	case s.stuck != nil && slices.ContainsFunc(c.events, ledger.Event.NewWork):
		return s.stuck
	}
	if err := s.journal.Write(c.head, c.large...); err != nil {
		return err
	}
	before := s.open.size
	s.open.add(c.stream, c.events, c.encoded)
	if before < fullBatch && s.open.size >= fullBatch {
		s.settleIn(0)
	} else if before == 0 {
		s.settleIn(settleDelay)
	}
	return nil
}

// newest returns the last Seq of a stream. It is called with mu held, and
// releases it while it asks the database.
func (s *Store) newest(ctx context.Context, stream string) (ledger.Seq, error) {
	var found ledger.Seq
	for askedIn := int64(-1); ; {
		if events := s.open.events(stream); events != nil {
			return lastSeq(events), nil
		}
		if events := s.settling.events(stream); events != nil {
			return lastSeq(events), nil
		}
		if askedIn == s.epoch || !ledger.IsConversationID(stream) && stream > s.newestCall {
			return found, nil
		}
		askedIn = s.epoch
		s.mu.Unlock()
		err := s.readers.QueryRowContext(ctx, `SELECT coalesce(max(last), 0) FROM runs WHERE stream = ?`, stream).Scan(&found)
		s.mu.Lock()
		if err != nil {
			return 0, err
		}
	}
}
