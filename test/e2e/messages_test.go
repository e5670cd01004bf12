package e2e_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// This file is a caller of /v1/messages, for connector_test.go.

// An answer is a message from /v1/messages, or its error.
type answer struct {
	Content    []object `json:"content"`
	StopReason string   `json:"stop_reason"`
	Error      struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`

	status       int
	conversation string
}

// kinds lists the types of the answer's blocks.
func (a answer) kinds() string {
	var kinds []string
	for _, block := range a.Content {
		kinds = append(kinds, block["type"].(string))
	}
	return strings.Join(kinds, " ")
}

func (a answer) text() (text string) {
	for _, block := range a.Content {
		if block["type"] == "text" {
			text += block["text"].(string)
		}
	}
	return text
}

func (a answer) block(kind string) object {
	return a.Content[slices.IndexFunc(a.Content, func(block object) bool { return block["type"] == kind })]
}

// question is a request that has the tools of the server "crm".
func question(prompt any, tools ...object) object {
	return object{
		"model": "claude-sonnet-5-6", "max_tokens": 1000, "messages": []object{{"role": "user", "content": prompt}},
		"mcp_servers": []object{{"type": "url", "name": "crm"}},
		"tools":       append([]object{{"type": "mcp_toolset", "mcp_server_name": "crm"}}, tools...),
	}
}

func changed(request object, name string, value any) object {
	request = maps.Clone(request)
	request[name] = value
	return request
}

func followUp(request object, a answer, content any) object {
	next := []object{{"role": "assistant", "content": a.Content}, {"role": "user", "content": content}}
	return changed(request, "messages", slices.Concat(request["messages"].([]object), next))
}

// post returns once the response has begun. header holds names and values.
func (w *world) post(ctx context.Context, request object, header ...string) (*http.Response, error) {
	body, err := json.Marshal(request, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	req := w.NewRequest(http.MethodPost, "/v1/messages?beta=true", string(body)).WithContext(ctx)
	req.Header.Set("Anthropic-Beta", "mcp-client-2025-11-20")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return http.DefaultClient.Do(req)
}

func (w *world) create(request object, header ...string) answer {
	w.t.Helper()
	res, err := w.post(w.t.Context(), request, header...)
	if err != nil {
		w.t.Fatal(err)
	}
	defer res.Body.Close()
	a := answer{status: res.StatusCode, conversation: res.Header.Get("Waybill-Conversation")}
	if res.Header.Get("Content-Type") == "text/event-stream" {
		a.read(w.t, res.Body, nil)
	} else if err := json.UnmarshalRead(res.Body, &a); err != nil {
		w.t.Fatal(err)
	}
	return a
}

// stream is create, with a look at each event's data as it comes.
func (w *world) stream(request object, look func(data string)) (a answer) {
	w.t.Helper()
	res, err := w.post(w.t.Context(), changed(request, "stream", true))
	if err != nil {
		w.t.Fatal(err)
	}
	defer res.Body.Close()
	a.read(w.t, res.Body, look)
	return a
}

// read puts a message together from its events, and checks their order.
func (a *answer) read(t *testing.T, events io.Reader, look func(data string)) {
	var input []byte
	var last string
	lines := bufio.NewScanner(events)
	for lines.Buffer(nil, 2<<20); lines.Scan(); {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok {
			continue
		}
		var e struct {
			Type  string            `json:"type"`
			Index int               `json:"index"`
			Block object            `json:"content_block"`
			Delta map[string]string `json:"delta"`
		}
		if err := json.Unmarshal(data, &e); err != nil || (last == "") != (e.Type == "message_start") {
			t.Fatalf("after %q came %s (%v)", last, data, err)
		}
		if last = e.Type; look != nil {
			look(string(data))
		}
		switch e.Type {
		case "content_block_start":
			equal(t, "index", e.Index, len(a.Content))
			a.Content, input = append(a.Content, e.Block), nil
		case "content_block_delta":
			input = append(input, e.Delta["partial_json"]...)
			for _, name := range []string{"text", "thinking", "signature"} {
				if more := e.Delta[name]; more != "" {
					a.Content[e.Index][name] = a.Content[e.Index][name].(string) + more
				}
			}
		case "content_block_stop":
			if arguments := (object{}); json.Unmarshal(input, &arguments) == nil {
				a.Content[e.Index]["input"] = arguments
			}
		case "message_delta":
			a.StopReason = e.Delta["stop_reason"]
		}
	}
	equal(t, "last event", last, "message_stop")
}
