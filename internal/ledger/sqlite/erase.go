package sqlite

import (
	"context"
	"database/sql"
)

// Erase implements ledger.Store. The bytes are overwritten, not just unlinked.
func (s *Store) Erase(ctx context.Context, stream string) error {
	s.settleMu.Lock()
	defer s.settleMu.Unlock()
	s.mu.Lock()
	s.erasing = stream
	generation := s.open.generation
	s.mu.Unlock()
	defer s.Notify(stream, nil)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.erasing = ""
		s.epoch++
	}()

	// Either journal file may hold the stream, so each gets a turn at being idle.
	for _, g := range []int64{generation, generation + 1} {
		if err := s.settleThrough(g); err != nil {
			return err
		}
		if err := s.journal.Wipe(g); err != nil {
			return err
		}
	}
	if err := s.transact(ctx, func(tx *sql.Tx) error { return deleteStream(tx, stream) }); err != nil {
		return err
	}
	_, err := s.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(truncate)`)
	return err
}

func deleteStream(tx *sql.Tx, stream string) error {
	for _, statement := range []string{
		`DELETE FROM runs WHERE stream = ?`,
		`DELETE FROM pieces WHERE stream = ?`,
		`DELETE FROM calls WHERE id = ?`,
		`DELETE FROM calls WHERE conversation = ? AND conversation <> ''`,
		`DELETE FROM conversations WHERE id = ?`,
		`DELETE FROM messages WHERE conversation = ?`,
	} {
		if _, err := tx.Exec(statement, stream); err != nil {
			return err
		}
	}
	return nil
}
