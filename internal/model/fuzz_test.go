package model_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"waybill/internal/mcpwire"
	"waybill/internal/model"
)

// FuzzAnyReplyCanBeSentBack takes the data of one event from each line.
func FuzzAnyReplyCanBeSentBack(f *testing.F) {
	f.Add(uint8(0), `{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}
{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}
{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"add"}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}
{"type":"content_block_stop","index":1}
{"type":"message_stop"}`)
	f.Add(uint8(1), `{"type":"response.output_item.added","output_index":0,"item":{"type":"message"}}
{"type":"response.output_text.delta","output_index":0,"delta":"a"}
{"type":"response.output_item.done","output_index":0,"item":{"type":"message","content":[{"type":"output_text","text":"ab"}]}}
{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","call_id":"a","name":"add","arguments":"{}"}}
{"type":"response.completed","response":{"usage":{"input_tokens":1}}}`)
	f.Add(uint8(2), `{"choices":[{"delta":{"content":"a","reasoning_details":[{"index":0,"text":"b"}],"tool_calls":[{"index":0,"id":"a","function":{"name":"add","arguments":"{"}}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"stop"}]}
[DONE]`)
	var stream, request atomic.Value
	var models []*model.Model
	for _, api := range apis {
		models = append(models, open(f, api, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			request.Store(body)
			respond(http.StatusOK, stream.Load().(string))(w, r)
		}), patient))
	}
	f.Fuzz(func(t *testing.T, api uint8, lines string) {
		stream.Store("data: " + strings.ReplaceAll(lines, "\n", "\n\ndata: ") + "\n\n")
		transcript := models[int(api)%len(models)].NewTranscript("", []model.Tool{add})
		input := model.Input{Messages: []model.Message{{Text: "Hello."}}}
		transcript.AddInput(input)
		reply, err := transcript.Request(t.Context(), model.Options{}, nil)
		if err != nil {
			return
		}
		transcript.AddReply(&reply.Finished, reply.Native)
		for _, call := range reply.Calls {
			input.Results = append(input.Results, model.Result{Call: call.ID})
		}
		transcript.AddInput(input)
		_, _ = transcript.Request(t.Context(), model.Options{}, nil) // Only what it sends matters.
		if _, err := mcpwire.ParseObject(request.Load().([]byte)); err != nil {
			t.Errorf("%v in %s", err, request.Load())
		}
	})
}
