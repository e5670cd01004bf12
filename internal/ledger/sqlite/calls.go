package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"waybill/internal/ledger"
)

const callColumns = `id, conversation, seq, door, client, server, tool, state, fault, is_error, repeatable, sends,
	received_at, sent_at, ended_at, delivered_at`

// Calls implements ledger.Index.
func (s *Store) Calls(ctx context.Context, filter ledger.CallFilter) ([]ledger.Call, error) {
	if err := s.current(); err != nil {
		return nil, err
	}
	where, index := callConditions(filter)
	calls, err := collect(ctx, s.readers, scanCall,
		`SELECT `+callColumns+` FROM calls `+index+where.sql()+` ORDER BY id DESC`+limit(filter.Limit), where.args...)
	if err != nil {
		return nil, fmt.Errorf("list calls: %w", err)
	}
	return calls, nil
}

// callConditions also names the index to use, the likeliest to be narrow last:
// without statistics SQLite would take any. A partial index is only open to a
// query that repeats its condition.
func callConditions(f ledger.CallFilter) (where conditions, index string) {
	narrow := func(name, condition string, args ...any) {
		where.add(condition, args...)
		index = "INDEXED BY " + name
	}
	if f.Before != "" {
		where.add(`id < ?`, f.Before)
	}
	if !f.Since.IsZero() {
		where.add(`id >= ?`, ledger.FirstCallID(f.Since))
	}
	if f.Server != "" {
		narrow("calls_by_server", `server = ?`, f.Server)
	}
	if f.Door == ledger.DoorGateway {
		where.add(`door = 'gateway'`)
	} else if f.Door != "" {
		narrow("calls_by_door", `door = ? AND door <> 'gateway'`, f.Door)
	}
	if f.Tool != "" {
		narrow("calls_by_tool", `tool = ?`, f.Tool)
	}
	if f.Undelivered {
		narrow("calls_undelivered", `delivered_at = 0`)
	}
	if oneOf(&where, "state", f.States) && !slices.Contains(f.States, ledger.Answered) {
		narrow("calls_by_state", `state <> 'answered'`)
	}
	if f.Conversation != "" {
		narrow("calls_by_conversation", `conversation = ? AND conversation <> ''`, f.Conversation)
	}
	if oneOf(&where, "id", f.IDs) {
		index = ""
	}
	return where, index
}

func scanCall(rows *sql.Rows) (c ledger.Call, err error) {
	var fault []byte
	var received, sent, ended, delivered int64
	err = rows.Scan(&c.ID, &c.Conversation, &c.Seq, &c.Door, &c.Client, &c.Server, &c.Tool, &c.State, &fault,
		&c.IsError, &c.Repeatable, &c.Sends, &received, &sent, &ended, &delivered)
	c.ReceivedAt, c.SentAt, c.EndedAt, c.DeliveredAt = fromMicros(received), fromMicros(sent), fromMicros(ended), fromMicros(delivered)
	if err == nil && fault != nil {
		err = json.Unmarshal(fault, &c.Fault)
	}
	return c, err
}

// A callIndexer folds the runs of one batch into rows of calls.
type callIndexer struct {
	inserter
	calls map[string]int // each call of the current run, as an index into rows
	rows  []ledger.Call
}

func (ci *callIndexer) index(r *run) error {
	ci.rows = ci.rows[:0]
	clear(ci.calls)
	for _, e := range r.events {
		if e.Call == "" {
			continue
		}
		c, err := ci.row(e)
		if err != nil {
			return err
		}
		c.Apply(r.stream, e)
	}
	for i := range ci.rows {
		if err := ci.insert(&ci.rows[i]); err != nil {
			return err
		}
	}
	return nil
}

// row returns the call that e is about as it stood before e, taking it out of the
// table until index puts it back.
func (ci *callIndexer) row(e ledger.Event) (*ledger.Call, error) {
	i, ok := ci.calls[e.Call]
	if ok {
		return &ci.rows[i], nil
	}
	call := ledger.Call{ID: e.Call}
	if _, first := e.Body.(*ledger.CallReceived); !first {
		found, err := collect(context.Background(), ci.tx, scanCall, `DELETE FROM calls WHERE id = ? RETURNING `+callColumns, e.Call)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			call = found[0]
		}
	}
	ci.calls[e.Call], ci.rows = len(ci.rows), append(ci.rows, call)
	return &ci.rows[len(ci.rows)-1], nil
}

func (ci *callIndexer) insert(c *ledger.Call) (err error) {
	var fault any
	if c.Fault != nil {
		if fault, err = json.Marshal(c.Fault, ledger.Lenient); err != nil {
			return err
		}
	}
	return ci.add(c.ID, c.Conversation, int64(c.Seq), string(c.Door), c.Client, c.Server, c.Tool, string(c.State), fault,
		c.IsError, c.Repeatable, int64(c.Sends), toMicros(c.ReceivedAt), toMicros(c.SentAt), toMicros(c.EndedAt), toMicros(c.DeliveredAt))
}

func toMicros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}
