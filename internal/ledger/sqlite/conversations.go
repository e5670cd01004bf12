package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/go-json-experiment/json"

	"waybill/internal/ledger"
)

// Conversations implements ledger.Index.
func (s *Store) Conversations(ctx context.Context, filter ledger.ConversationFilter) ([]ledger.Conversation, error) {
	if err := s.current(); err != nil {
		return nil, err
	}
	var where conditions
	oneOf(&where, "id", filter.IDs)
	oneOf(&where, "status", filter.Statuses)
	if filter.Archived != nil {
		where.add(`archived = ?`, *filter.Archived)
	}
	if !filter.Before.IsZero() {
		where.add(`active_at < ?`, filter.Before.UnixMicro())
	}
	conversations, err := collect(ctx, s.readers, scanConversation,
		`SELECT summary FROM conversations`+where.sql()+` ORDER BY active_at DESC`+limit(filter.Limit), where.args...)
	if err != nil {
		return nil, fmt.Errorf("list conversations: %w", err)
	}
	return conversations, nil
}

func scanConversation(rows *sql.Rows) (c ledger.Conversation, err error) {
	var summary sql.RawBytes
	if err = rows.Scan(&summary); err == nil {
		err = json.Unmarshal(summary, &c)
	}
	return c, err
}

func indexConversation(tx *sql.Tx, r *run) error {
	found, err := collect(context.Background(), tx, scanConversation, `SELECT summary FROM conversations WHERE id = ?`, r.stream)
	if err != nil {
		return err
	}
	var c ledger.Conversation
	if len(found) > 0 {
		c = found[0]
	}
	for _, e := range r.events {
		c.Apply(r.stream, e)
	}
	summary, err := json.Marshal(c, ledger.Lenient)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT OR REPLACE INTO conversations (id, status, archived, active_at, summary) VALUES (?, ?, ?, ?, ?)`,
		r.stream, c.Status, c.Archived, toMicros(c.ActiveAt), string(summary))
	return err
}
