package mcpwire

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

func FuzzEventsAreTheSameByteByByte(f *testing.F) {
	f.Add([]byte("\uFEFFid: 1\r\nretry: 500\r\ndata:\r\n\r\n: comment\n\nevent: message\rdata: {\rdata:}\r\rid: 3\ndata: last"))
	read := func(r io.Reader) (got []string) {
		events := NewEventReader(r)
		for e, err := events.Next(); err == nil; e, err = events.Next() {
			got = append(got, fmt.Sprint(events.LastID, events.Retry, e))
		}
		return got
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if whole, split := read(bytes.NewReader(stream)), read(iotest.OneByteReader(bytes.NewReader(stream))); !slices.Equal(whole, split) {
			t.Errorf("whole %q, byte by byte %q", whole, split)
		}
	})
}

func FuzzLinesLoseNothingAndYieldOnlyValidIDs(f *testing.F) {
	f.Add([]byte("banner\r\n[{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}]\n\n{\"result\":NaN,\"jsonrpc\":\"2.0\",\"id\":\"x\"}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var lines [][]byte
		reader := NewLineReader(iotest.HalfReader(bytes.NewReader(text)))
		for line, err := reader.Next(); err == nil; line, err = reader.Next() {
			lines = append(lines, line)
			id, _ := parseAll(line, func(*Message) {})
			if _, err := Parse((&Message{ID: id}).Append(nil)); err != nil {
				t.Errorf("%q has the id %q, under which nothing can be answered", line, id)
			}
		}
		equal(t, "the lines", string(bytes.Join(lines, []byte("\n"))), string(bytes.TrimSuffix(text, []byte("\n"))))
	})
}
