package clients

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"waybill/internal/config"
	"waybill/internal/config/jsonc"
	"waybill/internal/fault"
)

// A tomlDocument is a TOML text, read as if it were JSON.
type tomlDocument struct {
	text []byte
	root jsonc.Node
}

// A statement is a table's header, or a key and its value.
type statement struct {
	// key is in full, and its first inTable parts come from the header above.
	key        []string
	inTable    int
	header     bool
	start, end int
}

func parseTOML(data []byte, path string) (*tomlDocument, error) {
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		line, column := 1, 1
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column = syntax.Position()
		}
		return nil, fault.New(fault.User, "config-syntax", "%s:%d:%d: %v", path, line, column, err)
	}
	asJSON, err := json.Marshal(tree, json.Deterministic(true))
	if err != nil {
		return nil, fault.New(fault.User, "config-value", "%s: %v", path, err)
	}
	doc, err := config.ParseDocument(asJSON, path)
	if err != nil {
		return nil, err
	}
	return &tomlDocument{text, doc.Root()}, nil
}

func (d *tomlDocument) Root() jsonc.Node { return d.root }

func (d *tomlDocument) Bytes() []byte { return d.text }

// Set makes the table at path equal to value. It reads the result back, and refuses
// it unless that table is the only thing to have changed.
func (d *tomlDocument) Set(path []string, value jsontext.Value) error {
	want, err := jsonc.Parse(d.root.JSON())
	if err == nil {
		err = want.Set(path, value)
	}
	if err != nil {
		return err
	}
	next, err := parseTOML(d.rewrite(want.Root().Get(path...)), "")
	if err != nil || !next.root.Equal(want.Root()) {
		return errors.New("it is written in a form of TOML that cannot be edited in place")
	}
	*d = *next
	return nil
}

// rewrite drops the statements whose values change and writes the new values in the
// place of the first: under the table's header, or as an inline table if it has none.
func (d *tomlDocument) rewrite(table jsonc.Node) []byte {
	path, old := table.Path, d.root.Get(table.Path...)
	own := slices.DeleteFunc(d.statements(), func(s statement) bool { return len(s.key) < len(path) || !slices.Equal(s.key[:len(path)], path) })
	if len(own) == 0 {
		return d.text
	}
	var text []byte
	first := own[0]
	at := first.end
	if first.header && len(first.key) == len(path) {
		comment, newline := restOfLine(d.text[at:])
		at += len(comment)
		text = slices.Clone(d.text[:at])
		for _, m := range table.Members() {
			if !m.Equal(old.Get(m.Name())) {
				text = append(text, cmp.Or(newline, "\n")+tomlPair([]string{m.Name()}, m)...)
			}
		}
		own = slices.DeleteFunc(own[1:], func(s statement) bool { return table.Get(s.key[len(path)]).Equal(old.Get(s.key[len(path)])) })
	} else {
		text, own = slices.Concat(d.text[:first.start], []byte(tomlPair(path[min(first.inTable, len(path)-1):], table))), own[1:]
	}
	for _, s := range own {
		text = append(text, d.text[at:s.start]...)
		after := bytes.TrimLeft(d.text[s.end:], " \t")
		if comment, newline := restOfLine(after); len(comment) == 0 && newline != "" {
			text, after = bytes.TrimRight(text, " \t"), after[len(newline):]
		}
		at = len(d.text) - len(after)
	}
	return append(text, d.text[at:]...)
}

// restOfLine returns the first line of text, and its end. One file may have ends of both kinds.
func restOfLine(text []byte) (line []byte, newline string) {
	whole := text[:cmp.Or(bytes.IndexByte(text, '\n')+1, len(text))]
	line = bytes.TrimRight(whole, "\r\n")
	return line, string(whole[len(line):])
}

func (d *tomlDocument) statements() (statements []statement) {
	var p unstable.Parser
	var table []string
	for p.Reset(d.text); p.NextExpression(); {
		e := p.Expression()
		s := statement{header: e.Kind != unstable.KeyValue, start: int(e.Raw.Offset), end: int(e.Raw.Offset + e.Raw.Length)}
		var last unstable.Range
		for key := e.Key(); key.Next(); {
			s.key, last = append(s.key, string(key.Node().Data)), key.Node().Raw
		}
		if s.header {
			table, s.start, s.end = s.key, bytes.LastIndexByte(d.text[:last.Offset], '\n')+1, int(last.Offset+last.Length)
			s.end = len(d.text) - len(bytes.TrimLeft(d.text[s.end:], " \t]"))
		} else {
			s.key, s.inTable = slices.Concat(table, s.key), len(table)
		}
		statements = append(statements, s)
	}
	return statements
}

func tomlPair(key []string, value jsonc.Node) string {
	key = slices.Clone(key)
	for i, part := range key {
		if part == "" || part != config.SafeName(part) {
			key[i] = string(jsonc.Quote(part))
		}
	}
	return strings.Join(key, ".") + " = " + tomlValue(value)
}

// tomlValue relies on JSON's strings, numbers and booleans being TOML's too.
func tomlValue(n jsonc.Node) string {
	var parts []string
	switch n.Kind() {
	case '{':
		for _, m := range n.Members() {
			parts = append(parts, tomlPair([]string{m.Name()}, m))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case '[':
		for _, item := range n.Items() {
			parts = append(parts, tomlValue(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return string(n.JSON())
}
