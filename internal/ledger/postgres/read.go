package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"iter"

	"waybill/internal/ledger"
	"waybill/internal/ledger/query"
)

// A page of events is read whole before a reader, who may be slow, is given any. The
// first is short, since many readers want only one event.
const (
	firstPage  = 32
	pageEvents = 1000
	pageSize   = 4 << 20
)

func collect[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), statement string, args ...any) (all []T, err error) {
	err = s.persist(ctx, func(db *sql.DB) (err error) {
		all, err = query.Collect(ctx, db, scan, statement, args...)
		return err
	})
	return all, err
}

// Since implements ledger.Log.
func (s *Store) Since(ctx context.Context, stream string, seq ledger.Seq) iter.Seq2[ledger.Event, error] {
	return func(yield func(ledger.Event, error) bool) {
		for most, more := firstPage, true; more; most = pageEvents {
			page, err := collect(ctx, s, scanEvent, `
				SELECT seq, at, type, call, body, payload FROM (
					SELECT *, sum(length(body) + coalesce(length(payload), 0))
						OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
					FROM events WHERE stream = $1 AND seq > $2 ORDER BY seq LIMIT $3
				) page WHERE coalesce(before, 0) < $4 ORDER BY seq`, query.Key(stream), seq, most, pageSize)
			if err != nil {
				yield(ledger.Event{}, fmt.Errorf("read %s after event %d: %w", stream, seq, err))
				return
			}
			size := 0
			for _, e := range page {
				if seq, size = e.Seq, size+e.size; !yield(e.Event, nil) {
					return
				}
			}
			more = len(page) == most || size >= pageSize
		}
	}
}

type sizedEvent struct {
	ledger.Event
	size int
}

func scanEvent(rows *sql.Rows) (e sizedEvent, err error) {
	var at int64
	var kind string
	var body, payload []byte
	if err = rows.Scan(&e.Seq, &at, &kind, &e.Call, &body, &payload); err == nil {
		e.At, e.Payload, e.size = query.Time(at), payload, len(body)+len(payload)
		e.Body, err = ledger.DecodeBody(kind, body)
	}
	return e, err
}

// Calls implements ledger.Index.
func (s *Store) Calls(ctx context.Context, filter ledger.CallFilter) ([]ledger.Call, error) {
	where, _ := query.Calls(filter)
	return collect(ctx, s, query.JSON[ledger.Call], `SELECT summary FROM calls`+where.String()+` ORDER BY id DESC`+query.Limit(filter.Limit), where.Args...)
}

// Conversations implements ledger.Index.
func (s *Store) Conversations(ctx context.Context, filter ledger.ConversationFilter) ([]ledger.Conversation, error) {
	statement, args := query.Conversations(filter)
	return collect(ctx, s, query.JSON[ledger.Conversation], statement, args...)
}

// Unclaimed returns the conversations whose turn no runner has taken up.
func (s *Store) Unclaimed(ctx context.Context) ([]string, error) {
	return collect(ctx, s, query.One[string], `SELECT id FROM conversations WHERE unclaimed`)
}
