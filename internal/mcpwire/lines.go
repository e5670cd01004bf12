package mcpwire

import (
	"bufio"
	"bytes"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// keptBuffer is the largest buffer that a reader or writer holds on to.
const keptBuffer = 4 << 20

// An OversizeError reports a message over MaxMessage. It has been skipped, and
// reading can go on.
type OversizeError struct {
	Size int
	// ID is the message's id, if that could be made out.
	ID jsontext.Value
}

func (e *OversizeError) Error() string { return TooLarge(e.Size).Message }

// A LineReader reads the lines of stdio or of an event stream.
type LineReader struct {
	r       *bufio.Reader
	long    []byte // a line that spans several reads
	cr      bool   // a carriage return ends a line too
	afterCR bool
}

// NewLineReader returns a reader of lines that end in a line feed.
func NewLineReader(r io.Reader) *LineReader {
	return &LineReader{r: bufio.NewReaderSize(r, 64<<10)}
}

// Next returns a line without its end, for the caller to keep. The last line
// needs no end. After an *OversizeError, reading goes on at the next line.
func (l *LineReader) Next() ([]byte, error) {
	line, err := l.borrow()
	return bytes.Clone(line), err
}

// borrow is Next, but the line is good only until the next read.
func (l *LineReader) borrow() ([]byte, error) {
	long, size := l.long[:0], 0
	var tail []byte
	for ended := false; !ended; {
		part, end, err := l.part()
		if err != nil && (size == 0 || err != io.EOF) {
			return nil, err
		}
		if ended = end || err != nil; ended && size == 0 {
			return part, nil
		}
		if size += len(part); size <= MaxMessage+len("data: ") {
			long = append(long, part...)
			continue
		}
		if tail == nil {
			tail = bytes.Clone(long[len(long)-salvageWindow:])
		}
		tail = append(tail[len(tail)-salvageWindow:], part...)
	}
	if cap(long) <= keptBuffer {
		l.long = long
	}
	if tail != nil {
		return nil, &OversizeError{size, salvageID(bytes.TrimPrefix(long, []byte("data:")), tail)}
	}
	return long, nil
}

// part returns what has arrived of the current line, and whether that ends it.
func (l *LineReader) part() (part []byte, end bool, err error) {
	if _, err := l.r.Peek(1); err != nil {
		return nil, false, err
	}
	part, _ = l.r.Peek(l.r.Buffered())
	if l.afterCR {
		if l.afterCR = false; part[0] == '\n' {
			_, err = l.r.Discard(1)
			return nil, false, err
		}
	}
	if i := bytes.IndexByte(part, '\n'); i >= 0 {
		part, end = part[:i], true
	}
	if l.cr {
		if i := bytes.IndexByte(part, '\r'); i >= 0 {
			part, end, l.afterCR = part[:i], true, true
		}
	}
	n := len(part)
	if end {
		n++
	}
	_, err = l.r.Discard(n)
	return part, end, err
}

// A LineWriter writes messages as lines, from any number of goroutines. Messages
// that arrive during a write leave together in the next one.
type LineWriter struct {
	w       io.Writer
	mu      sync.Mutex
	room    sync.Cond
	waiting []byte
	spare   []byte
	writing bool
	err     error
}

// NewLineWriter returns a writer of lines to w.
func NewLineWriter(w io.Writer) *LineWriter {
	l := &LineWriter{w: w}
	l.room.L = &l.mu
	return l
}

// Write sends m, or leaves it for the write under way. It blocks while the reader
// is far behind. Once a write has failed, all fail.
func (l *LineWriter) Write(m *Message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && len(l.waiting) > keptBuffer {
		l.room.Wait()
	}
	if l.err != nil {
		return l.err
	}
	if l.waiting = m.AppendLine(l.waiting); l.writing {
		return nil
	}
	for l.writing = true; l.err == nil && len(l.waiting) > 0; {
		batch := l.waiting
		l.waiting, l.spare = l.spare[:0], nil
		l.room.Broadcast()
		l.mu.Unlock()
		_, err := l.w.Write(batch)
		l.mu.Lock()
		if l.err = err; cap(batch) <= keptBuffer {
			l.spare = batch
		}
	}
	l.writing = false
	l.room.Broadcast()
	return l.err
}
