package mcpwire

import (
	"bufio"
	"bytes"
	"errors"
	"io"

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
		if err != nil && (size == 0 || !errors.Is(err, io.EOF)) {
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
