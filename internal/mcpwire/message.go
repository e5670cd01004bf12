// Package mcpwire is the one implementation of MCP's envelopes, transports and
// protocol eras. Payloads pass through it as raw bytes: a message is scanned once
// and never turned into a tree, so unknown fields and big integers survive.
package mcpwire

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on one message.
const (
	MaxMessage = 64 << 20
	MaxDepth   = 1000
)

// A Message is a JSON-RPC request (Method and ID), notification (Method alone) or
// response (Result or Error).
type Message struct {
	// ID is exactly as its sender wrote it. It is nil if absent or null.
	ID     jsontext.Value
	Method string
	Params Object
	Result jsontext.Value
	Error  jsontext.Value
	// Members are those of Result, found by Parse in the same scan. Append ignores them.
	Members Object
}

// IsRequest reports whether m expects a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether m answers a request.
func (m *Message) IsResponse() bool { return m.Method == "" }

// Parse reads one message, which keeps pointing into data. The error is the
// *Error to answer with; the message then holds its ID, if that could be made out.
func Parse(data []byte) (Message, error) {
	if len(data) > MaxMessage {
		return Message{ID: salvageID(data, data)}, TooLarge(len(data))
	}
	s := scanner{data: data}
	start := s.space(0)
	if s.at(start) != '{' {
		if err := s.finish(s.value(start)); err != nil {
			return Message{}, err
		}
		return Message{}, Errorf(CodeInvalidRequest, "a JSON-RPC message must be an object")
	}
	var e envelope
	end := s.object(start, func(quoted []byte, i int) int { return e.member(&s, quoted, i) })
	if err := s.finish(end); err != nil {
		return Message{ID: salvageID(data, data)}, err
	}
	return e.message()
}

// An envelope is a message's members before they are checked.
type envelope struct {
	Message
	version, method, params jsontext.Value
}

func (e *envelope) member(s *scanner, quoted []byte, start int) (end int) {
	var raw *jsontext.Value
	var split *Object
	switch {
	case named(quoted, "jsonrpc"):
		raw = &e.version
	case named(quoted, "id"):
		raw = &e.ID
	case named(quoted, "method"):
		raw = &e.method
	case named(quoted, "params"):
		raw, split = &e.params, &e.Params
	case named(quoted, "result"):
		raw, split = &e.Result, &e.Members
	case named(quoted, "error"):
		raw = &e.Error
	}
	if split != nil && s.at(start) == '{' {
		*split, end = s.members(start)
	} else {
		end = s.value(start)
	}
	if raw != nil && end >= 0 && (s.at(start) != 'n' || raw == &e.Result) {
		*raw = s.data[start:end:end]
	}
	return end
}

func (e *envelope) message() (Message, error) {
	m := e.Message
	m.Method = Text(e.method)
	var problem string
	switch {
	case m.ID != nil && m.ID.Kind() != '"' && m.ID.Kind() != '0':
		m.ID, problem = nil, `"id" must be a string or a number`
	case string(e.version) != `"2.0"`:
		problem = `"jsonrpc" must be "2.0"`
	case m.Method == "" && (e.method != nil || m.Result == nil && m.Error == nil):
		problem = `it needs a "method", a "result" or an "error"`
	case e.params != nil && e.params.Kind() != '{':
		problem = `"params" must be an object`
	default:
		if m.Error != nil {
			m.Result, m.Members = nil, nil
		}
		return m, nil
	}
	return Message{ID: m.ID}, Errorf(CodeInvalidRequest, "not a JSON-RPC message: %s", problem)
}

// IsBatch reports whether data is an array of messages, which Elements splits.
// Only revision 2025-03-26 has batches.
func IsBatch(data []byte) bool { return jsontext.Value(data).Kind() == '[' }

// Append adds m's JSON to dst. A response with no ID gets a null one.
func (m *Message) Append(dst []byte) []byte {
	dst = slices.Grow(dst, 64+len(m.ID)+len(m.Method)+m.Params.size()+len(m.Result)+len(m.Error))
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		dst = append(append(dst, `,"id":`...), m.ID...)
	} else if m.IsResponse() {
		dst = append(dst, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		dst, _ = jsontext.AppendQuote(append(dst, `,"method":`...), m.Method)
		if m.Params != nil {
			dst = m.Params.Append(append(dst, `,"params":`...))
		}
	case m.Error != nil:
		dst = append(append(dst, `,"error":`...), m.Error...)
	case m.Result != nil:
		dst = append(append(dst, `,"result":`...), m.Result...)
	default:
		dst = append(dst, `,"result":{}`...)
	}
	return append(dst, '}')
}

// AppendLine adds m to dst as one line, for stdio or an SSE data field.
func (m *Message) AppendLine(dst []byte) []byte {
	start := len(dst)
	dst = m.Append(dst)
	unbreak(dst[start:])
	return append(dst, '\n')
}
