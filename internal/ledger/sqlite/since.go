package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"

	"waybill/internal/ledger"
)

// These are about how many bytes of events are read from the database at a time. No
// query stays open while a reader, who may be slow, is given events. Pages start
// small and double, since many readers want only an event or two.
const (
	firstPage   = 16 << 10
	largestPage = 1 << 20
)

// Since implements ledger.Log.
func (s *Store) Since(ctx context.Context, stream string, seq ledger.Seq) iter.Seq2[ledger.Event, error] {
	return func(yield func(ledger.Event, error) bool) {
		r := reader{store: s, stream: stream, seq: seq, pageSize: firstPage, yield: yield}
		if err := r.read(ctx); err != nil {
			yield(ledger.Event{}, fmt.Errorf("read %s after event %d: %w", stream, r.seq, err))
		}
	}
}

type reader struct {
	store    *Store
	stream   string
	seq      ledger.Seq // the last event yielded
	yield    func(ledger.Event, error) bool
	stopped  bool
	pageSize int
}

func (r *reader) read(ctx context.Context) error {
	// Someone who sends a message again takes finding it here for an acknowledgement.
	if r.store.flushFailed.Load() {
		if err := r.store.settle(); err != nil {
			return err
		}
	}
	// Memory is looked at first: what leaves it after this is in the database.
	r.store.mu.Lock()
	older, newer := r.store.settling.events(r.stream), r.store.open.events(r.stream)
	r.store.mu.Unlock()
	if older == nil {
		older, newer = newer, nil
	}
	for more := true; more && !r.stopped && (older == nil || older[0].Seq > r.seq+1); {
		var err error
		if more, err = r.readPage(ctx); err != nil {
			return err
		}
	}
	for _, events := range [][]ledger.Event{older, newer} {
		for !r.stopped && len(events) > 0 && r.seq < lastSeq(events) {
			if err := r.emit(events[max(0, r.seq+1-events[0].Seq)]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) emit(e ledger.Event) error {
	if e.Seq != r.seq+1 {
		return fmt.Errorf("the next event is %d", e.Seq)
	}
	r.seq, r.stopped = e.Seq, !r.yield(e, nil)
	return nil
}

func (r *reader) readPage(ctx context.Context) (more bool, err error) {
	page, err := blobs(ctx, nil, r.pageSize, r.store.runsAfter, r.stream, r.seq)
	if err != nil {
		return false, err
	}
	more, r.pageSize = len(page) >= r.pageSize, min(2*len(page), largestPage)
	for d := (decoder{data: page}); len(d.data) > 0 && !r.stopped; {
		found, err := d.event()
		if err != nil {
			return false, err
		}
		if found.seq <= r.seq {
			continue
		}
		if found.large > 0 {
			if found.payload, err = r.store.largePayload(ctx, r.stream, found); err != nil {
				return false, err
			}
		}
		e, err := found.decode(r.stream)
		if err == nil {
			err = r.emit(e)
		}
		if err != nil {
			return false, err
		}
	}
	return more, nil
}

func (s *Store) largePayload(ctx context.Context, stream string, e stored) ([]byte, error) {
	return s.shared.get(payloadKey{stream, int64(e.seq), e.at, e.large}, func() ([]byte, error) {
		payload, err := blobs(ctx, make([]byte, 0, e.large), e.large, s.piecesOf, stream, e.seq)
		if err != nil || len(payload) != e.large {
			return nil, cmp.Or(err, errDamaged)
		}
		return payload, nil
	})
}

// blobs appends the blobs that a query returns to out, until it has enough bytes.
func blobs(ctx context.Context, out []byte, enough int, query *sql.Stmt, args ...any) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// It is over in a moment, and watching ctx would cost as much as most queries.
	rows, err := query.QueryContext(context.WithoutCancel(ctx), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for len(out) < enough && rows.Next() {
		var blob sql.RawBytes
		if err := rows.Scan(&blob); err != nil {
			return nil, err
		}
		out = append(out, blob...)
	}
	return out, rows.Err()
}
