package sqlite

import (
	"context"
	"fmt"

	"waybill/internal/ledger/journal"
)

// recover settles the two generations that the journal may hold beyond the
// database. Both count as used from then on, so nothing that lay behind a torn
// record can ever be read as new.
func (s *Store) recover(ctx context.Context) error {
	var settled int64
	var salt uint32
	err := s.writer.QueryRowContext(ctx, `SELECT generation, salt, (SELECT coalesce(max(id), '') FROM calls) FROM journal`).
		Scan(&settled, &salt, &s.newestCall)
	if err != nil {
		return err
	}
	if s.journal, err = journal.Open(s.dir, salt); err != nil {
		return err
	}
	s.open = newBatch(settled+2, 0)
	for _, generation := range []int64{settled + 1, settled + 2} {
		records, torn, err := s.journal.Read(generation)
		if err != nil {
			return err
		}
		if torn {
			s.logger.Warn("repaired the ledger: its last commit was cut short and has been left out", "kept", len(records))
		}
		for _, record := range records {
			if err := s.replay(ctx, record); err != nil {
				return fmt.Errorf("replay the journal: %w", err)
			}
		}
	}
	return s.settleThrough(s.open.generation)
}

func (s *Store) replay(ctx context.Context, record []byte) error {
	c, encoded, err := decodeCommit(record)
	if err != nil {
		return err
	}
	newest, known := s.newest(c.stream)
	if !known {
		newest, err = s.lastStored(ctx, c.stream)
	}
	// A power cut can keep a later generation and lose the end of the one before.
	// Nothing durable is in such a gap or after it, since a flush covers both files.
	if err == nil && newest == c.last {
		s.open.add(c.stream, c.events, encoded)
	}
	return err
}

func decodeCommit(record []byte) (c commit, encoded []byte, err error) {
	d := decoder{data: record}
	c.stream = string(d.field())
	count := d.number()
	if count > uint64(len(d.data)) {
		return c, nil, errDamaged
	}
	found := make([]stored, count)
	encoded = d.data
	for i := range found {
		if found[i], err = d.event(); err != nil {
			return c, nil, err
		}
	}
	encoded = encoded[:len(encoded)-len(d.data)]
	for _, f := range found {
		if f.large > 0 {
			f.payload = d.take(uint64(f.large))
		}
		e, err := f.decode(c.stream)
		if err != nil {
			return c, nil, err
		}
		c.events = append(c.events, e)
	}
	if d.damaged || len(found) == 0 {
		return c, nil, errDamaged
	}
	c.last = c.events[0].Seq - 1
	return c, encoded, nil
}
