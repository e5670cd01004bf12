package mcpwire

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tmaxmax/go-sse"

	"waybill/internal/ledger"
)

func sameBytes(a, b jsontext.Value) bool { return bytes.Equal(a, b) }

func FuzzJSONIsSplitAsALibrarySplitsIt(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(` [ {"\u0061":1,"a":2} , "\ud83d" ] `))
	f.Fuzz(func(t *testing.T, text []byte) {
		agreesWithJSONText(t, text)
		if !utf8.Valid(text) || len(text) > MaxDepth {
			return
		}
		var elements []jsontext.Value
		if got, err := Elements(text); err == nil && (json.Unmarshal(text, &elements, ledger.Lenient) != nil || !slices.EqualFunc(got, elements, sameBytes)) {
			t.Errorf("got the elements %q, want %q", got, elements)
		}
		var members map[string]jsontext.Value
		if json.Unmarshal(text, &members, ledger.Lenient) != nil {
			members = nil
		}
		o, got := Members(text), map[string]jsontext.Value{}
		for _, m := range o {
			got[m.Name()] = o.Get(m.Name())
		}
		if !maps.EqualFunc(got, members, sameBytes) {
			t.Errorf("got the members %q, want %q", got, members)
		}
	})
}

func FuzzAMessageMeansTheSameAfterItIsPassedOn(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"m","params":` + sample + `}`))
	f.Add([]byte("{\"result\":{\"a\":\r\n[1]},\"id\":\"x\",\"error\":null,\"result\":{},\"jsonrpc\":\"2.0\"}"))
	meaning := func(m Message) string {
		text := fmt.Sprintf("%s %s", m.ID, Quote(m.Method)) + string(m.Params.JSON())
		if m.IsResponse() {
			text = fmt.Sprintf("%s %s %s %s", m.ID, m.Result, m.Members.JSON(), m.Error)
		}
		return strings.NewReplacer("\n", " ", "\r", " ").Replace(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := Parse(text)
		if err != nil {
			return
		}
		line := m.AppendLine(nil)
		equal(t, "the first line break", bytes.IndexAny(line, "\r\n"), len(line)-1)
		again, err := Parse(line)
		equal(t, "the error", err, nil)
		equal(t, "the message", meaning(again), meaning(m))
	})
}

func FuzzEventsAreReadAsALibraryReadsThem(f *testing.F) {
	f.Add("\uFEFFid: 1\r\nretry: 500\r\ndata:\r\n\r\n: comment\n\nevent: message\rdata: {\rdata:}\r\rid: 3\ndata: last")
	f.Fuzz(func(t *testing.T, stream string) {
		// The library also drops a byte order mark that follows blank lines, which the standard does not.
		if strings.LastIndex(stream, "\uFEFF") > 0 {
			return
		}
		stream += "\n\n\n"
		var got, want [][3]string
		for e, err := range sse.Read(strings.NewReader(stream), &sse.ReadConfig{MaxEventSize: MaxMessage}) {
			equal(t, "the library's error", err, nil)
			if data := strings.TrimSpace(e.Data); data != "" {
				want = append(want, [3]string{e.LastEventID, e.Type, data})
			}
		}
		events := NewEventReader(strings.NewReader(stream))
		for e, err := events.Next(); err == nil; e, err = events.Next() {
			got = append(got, [3]string{events.LastID, e.Type, string(bytes.TrimSpace(e.Data))})
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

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
