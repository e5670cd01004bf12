package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Value implements ledger.Values.
func (s *Store) Value(ctx context.Context, kind, key string) (value []byte, err error) {
	err = s.readers.QueryRowContext(ctx, `SELECT value FROM kept_values WHERE kind = ? AND key = ?`, kind, key).Scan(&value)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("read a %s value: %w", kind, err)
	}
	return value, nil
}

// Values implements ledger.Values.
func (s *Store) Values(ctx context.Context, kind string) (map[string][]byte, error) {
	values := map[string][]byte{}
	_, err := collect(ctx, s.readers, func(rows *sql.Rows) (key string, err error) {
		var value []byte
		err = rows.Scan(&key, &value)
		values[key] = value
		return key, err
	}, `SELECT key, value FROM kept_values WHERE kind = ?`, kind)
	if err != nil {
		return nil, fmt.Errorf("read the %s values: %w", kind, err)
	}
	return values, nil
}

// SetValue implements ledger.Values.
func (s *Store) SetValue(ctx context.Context, kind, key string, value []byte) (err error) {
	if value == nil {
		_, err = s.writer.ExecContext(ctx, `DELETE FROM kept_values WHERE kind = ? AND key = ?`, kind, key)
	} else {
		_, err = s.writer.ExecContext(ctx, `INSERT OR REPLACE INTO kept_values (kind, key, value) VALUES (?, ?, ?)`, kind, key, value)
	}
	if err != nil {
		return s.explain(fmt.Errorf("keep a %s value: %w", kind, err))
	}
	return nil
}
