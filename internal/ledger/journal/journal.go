// Package journal is the redo log in front of the SQLite ledger. A commit is one
// write here, which costs a thirtieth of a SQLite transaction; the database takes
// the records in batches.
//
// Each batch is a generation. Generations take turns in two files, so one can be
// written while the other moves into the database, and neither file grows or has
// to be truncated. A record is a header and then its bytes:
//
//	length uint32 | generation uint32 | checksum uint32
//
// What older generations left further on in a file is told apart by that header.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

const (
	headerSize = 12

	// reserve is the space that each file claims at once, so that calls under way
	// can still be accounted for after the disk has filled.
	reserve = 1 << 20
	// maxKept is the most that a file keeps after a very large record.
	maxKept = 16 << 20
	// syncDelay leaves half of the promised 100 ms for the flush itself.
	syncDelay = 50 * time.Millisecond
	// maxGather keeps a steady stream of records from putting off a flush.
	maxGather = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Journal is a pair of files. Add, Write and Begin must not run at the same time
// as each other; Sync may run alongside anything.
type Journal struct {
	files [2]*os.File
	// salt starts every checksum, so that no payload can pose as a record.
	salt       uint32
	generation int64
	offset     int64
	// The records for the next Write are parts, and then buffer.
	parts  [][]byte
	buffer []byte

	mu      sync.Mutex
	flushed sync.Cond
	dirty   [2]bool
	written int64 // records so far
	synced  int64 // how many of those are on disk
	syncing bool
	callers int // of Sync, at present
	timer   *time.Timer
	// err is a failed flush. After one, nothing can be known about the files.
	err error
}

// Open opens or creates the journal in dir. Call Begin before the first Write.
func Open(dir string, salt uint32) (*Journal, error) {
	j := &Journal{salt: salt}
	j.flushed.L = &j.mu
	for i := range j.files {
		file, err := openFile(filepath.Join(dir, fmt.Sprintf("waybill.journal-%d", i)))
		if err != nil {
			return nil, errors.Join(err, j.Close())
		}
		j.files[i] = file
	}
	if err := syncDir(dir); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func openFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Size() < reserve {
		_, err = file.WriteAt(make([]byte, reserve-info.Size()), info.Size())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Begin starts a generation, in the place of the one two before it.
func (j *Journal) Begin(generation int64) {
	j.generation, j.offset = generation, 0
}

// Add makes a record of head and rest, for the next Write. It copies only head.
func (j *Journal) Add(head []byte, rest ...[]byte) {
	length, sum := len(head), crc32.Update(j.salt, castagnoli, head)
	for _, part := range rest {
		length, sum = length+len(part), crc32.Update(sum, castagnoli, part)
	}
	for _, field := range [...]uint32{uint32(length), uint32(j.generation), sum ^ uint32(j.generation)} {
		j.buffer = binary.LittleEndian.AppendUint32(j.buffer, field)
	}
	if j.buffer = append(j.buffer, head...); len(rest) > 0 {
		j.parts, j.buffer = append(append(j.parts, j.buffer), rest...), j.buffer[len(j.buffer):]
	}
}

// Write writes the records that were added. They survive the process at once, and a
// power cut soon after. If it fails, none of them counts.
func (j *Journal) Write() error {
	parts := append(j.parts, j.buffer)
	defer clear(parts)
	if j.parts, j.buffer = parts[:0], j.buffer[:0]; cap(j.buffer) > reserve {
		j.buffer = nil
	}
	file, end := j.files[j.generation%2], j.offset
	for _, part := range parts {
		if _, err := file.WriteAt(part, end); err != nil {
			// Those that did fit must not come back after a crash.
			return errors.Join(err, blank(file, j.offset))
		}
		end += int64(len(part))
	}
	if end == j.offset {
		return nil
	}
	j.offset = end
	return j.markWritten()
}

// blank zeroes a file from an offset on. It takes no new space.
func blank(file *os.File, from int64) error {
	if _, err := file.WriteAt(make([]byte, max(0, reserve-from)), from); err != nil {
		return err
	}
	return file.Truncate(max(reserve, from))
}

func (j *Journal) markWritten() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.written++
	j.dirty[j.generation%2] = true
	if j.timer == nil {
		j.timer = time.AfterFunc(syncDelay, func() {
			j.mu.Lock()
			j.timer = nil
			j.mu.Unlock()
			_ = j.Sync() // The next Write reports a failure.
		})
	}
	return j.err
}

// Sync returns once every record written so far is on disk. One flush serves all
// the callers that are waiting when it starts.
func (j *Journal) Sync() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.callers++
	defer func() { j.callers-- }()
	for target := j.written; j.synced < target && j.err == nil; {
		if j.syncing {
			j.flushed.Wait()
		} else {
			j.flush()
		}
	}
	return j.err
}

// flush is called with mu held, and releases it while it waits for the disk.
func (j *Journal) flush() {
	j.syncing = true
	j.gather()
	written, dirty := j.written, j.dirty
	j.dirty = [2]bool{}
	j.mu.Unlock()
	var err error
	for i, file := range j.files {
		if dirty[i] {
			err = errors.Join(err, syncData(file))
		}
	}
	j.mu.Lock()
	j.syncing, j.synced, j.err = false, written, err
	j.flushed.Broadcast()
}

// gather lets writers that are ready to run get their records into the coming flush,
// which costs as much CPU time as a whole call. It waits for none that is not.
func (j *Journal) gather() {
	for rounds, before := 0, int64(-1); j.callers > 2 && j.written != before && rounds < maxGather; rounds++ {
		before = j.written
		j.mu.Unlock()
		runtime.Gosched()
		j.mu.Lock()
	}
}

// Read returns the whole records of a generation. If the last one was cut short,
// as by a power cut, it is left out and torn is set.
func (j *Journal) Read(generation int64) (records [][]byte, torn bool, err error) {
	current := func(data []byte) bool {
		return len(data) >= headerSize && binary.LittleEndian.Uint32(data[4:]) == uint32(generation)
	}
	// A file mostly holds only megabytes of older generations, which its start shows.
	file := j.files[generation%2]
	data, err := io.ReadAll(io.NewSectionReader(file, 0, headerSize))
	if err == nil && current(data) {
		data, err = os.ReadFile(file.Name())
	}
	if err != nil {
		return nil, false, err
	}
	for current(data) {
		end := headerSize + int64(binary.LittleEndian.Uint32(data))
		if end > int64(len(data)) {
			return records, true, nil
		}
		record := data[headerSize:end]
		if crc32.Update(j.salt, castagnoli, record)^uint32(generation) != binary.LittleEndian.Uint32(data[8:]) {
			return records, true, nil
		}
		records, data = append(records, record), data[end:]
	}
	return records, false, nil
}

// Shrink gives back the space of a generation that is no longer needed, if it
// took unusually much.
func (j *Journal) Shrink(generation int64) error {
	file := j.files[generation%2]
	info, err := file.Stat()
	if err != nil || info.Size() <= maxKept {
		return err
	}
	return file.Truncate(maxKept)
}

// Wipe blanks the file of a generation that is no longer needed.
func (j *Journal) Wipe(generation int64) error {
	return blank(j.files[generation%2], 0)
}

// Close flushes and closes the files.
func (j *Journal) Close() error {
	err := j.Sync()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.timer != nil {
		j.timer.Stop()
	}
	for _, file := range j.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
