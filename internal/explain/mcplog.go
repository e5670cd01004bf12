package explain

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
)

// mcpEvent reads a line of Claude Desktop's mcp.log, "[info] [files] ...", or of
// mcp-server-files.log, "[files] [info] ...".
func mcpEvent(line []byte) (Event, bool) {
	first, line, _ := bytes.Cut(line[1:], []byte("] ["))
	server, text, ok := bytes.Cut(line, []byte("] "))
	if !ok {
		return Event{}, false
	}
	switch string(server) {
	case "debug", "info", "warn", "error":
		server = first
	}
	var e Event
	if body, ok := bytes.CutPrefix(text, []byte("Message from client: ")); ok {
		e = parseMessage(body).fromClient()
	} else if body, ok := bytes.CutPrefix(text, []byte("Message from server: ")); ok {
		e = parseMessage(body).fromServer(body)
	} else if bytes.HasPrefix(text, []byte("Server transport closed unexpectedly")) {
		e = Event{Kind: Exited, Note: "the server exited"}
	} else if bytes.HasPrefix(text, []byte("Shutting down server")) || has(text, "(intentional shutdown)", "(renderer released port)") {
		e = Event{Kind: Closed, Note: "the client shut the server down"}
	}
	e.Server = name(string(server))
	return e, e.Kind != ""
}

// A message is as much of a JSON-RPC message as a log line shows.
type message struct {
	method, id, tool string
	// cancels and reason are the params of a cancellation.
	cancels, reason string
	answer, failed  bool
	// cut says that the message was not read to its end.
	cut bool
	// lists says that the result is a list of tools.
	lists bool
}

func (m message) fromClient() Event {
	switch m.method {
	case "initialize", "server/discover":
		return Event{Kind: Started, Note: "the client connected"}
	case "tools/call":
		return Event{Kind: Sent, ID: m.id, Tool: m.tool, Note: "the client sent the call"}
	case "tools/list":
		return Event{Kind: Listed, ID: m.id, Note: "the client listed the tools"}
	case "notifications/cancelled":
		if strings.Contains(m.reason, "timed out") {
			return Event{Kind: Cancelled, ID: m.cancels, Note: "the client timed out and cancelled it", timeout: true}
		}
		return Event{Kind: Cancelled, ID: m.cancels, Note: "the client cancelled it"}
	}
	return Event{}
}

var toolName = regexp.MustCompile(`[\[,]\{"name":"([^"\\]+)"`)

func (m message) fromServer(body []byte) Event {
	switch {
	case m.method != "":
		return Event{}
	case m.lists:
		e := Event{Kind: Listed, ID: m.id, Note: "the client listed the tools"}
		for _, match := range toolName.FindAllSubmatch(body, -1) {
			e.tools = append(e.tools, name(string(match[1])))
		}
		return e
	case m.failed:
		return Event{Kind: Returned, ID: m.id, Note: "the client read the answer, an error"}
	case m.answer || m.id != "" || m.cut:
		return Event{Kind: Returned, ID: m.id, Note: "the client read the answer"}
	}
	return Event{}
}

func parseMessage(body []byte) message {
	if bytes.HasPrefix(body, []byte("{")) {
		return parseJSON(body)
	}
	return parseShort(body)
}

// parseShort reads `method="tools/call" id=8 params` and `id=8 result(1 blocks)`.
func parseShort(body []byte) (m message) {
	for field := range bytes.FieldsSeq(body) {
		key, value, _ := bytes.Cut(field, []byte("="))
		switch {
		case string(key) == "method":
			m.method = string(bytes.Trim(value, `"`))
		case string(key) == "id":
			m.id = name(string(value))
		case bytes.HasPrefix(key, []byte("result")):
			m.answer = true
		case bytes.HasPrefix(key, []byte("error")):
			m.answer, m.failed = true, true
		}
	}
	return m
}

// lastID finds the id that closes a message whose middle is missing.
var lastID = regexp.MustCompile(`"jsonrpc":"2\.0","id":(\d+|"[^"]*")\}`)

// parseJSON reads as far as it can: the client leaves out the middle of long
// messages, and a line may be cut anywhere.
func parseJSON(body []byte) (m message) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), ledger.Lenient)
	m.cut = !members(dec, func(key string) bool {
		switch key {
		case "method":
			return scalar(dec, &m.method)
		case "id":
			// A number at the very end of a cut line may have lost digits.
			if !literal(dec, &m.id) || dec.InputOffset() == int64(len(body)) {
				m.id = ""
			}
			return m.id != ""
		case "params":
			return members(dec, func(key string) bool { return m.readParam(dec, key) })
		case "result":
			m.answer, m.lists = true, bytes.HasPrefix(body[dec.InputOffset():], []byte(`:{"tools":[`))
		case "error":
			m.answer, m.failed = true, true
		}
		return (!m.answer || m.id == "") && dec.SkipValue() == nil
	})
	if m.cut && m.id == "" {
		if match := lastID.FindSubmatch(body[max(0, len(body)-2*maxName):]); match != nil {
			m.id = name(string(match[1]))
		}
	}
	return m
}

func (m *message) readParam(dec *jsontext.Decoder, key string) bool {
	switch key {
	case "name":
		return scalar(dec, &m.tool)
	case "reason":
		return scalar(dec, &m.reason)
	case "requestId":
		return literal(dec, &m.cancels)
	}
	return dec.SkipValue() == nil
}
