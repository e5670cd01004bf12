package model_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"waybill/internal/config"
	"waybill/internal/model"
)

const oneCall = `data: {"type":"message_start","message":{"usage":{"input_tokens":9}}}

data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"toolu_1","name":"add","input":{}}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}

data: {"type":"content_block_stop","index":0}

data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":9}}

data: {"type":"message_stop"}

`

// BenchmarkRounds times the model's share of a turn, with an instant provider.
func BenchmarkRounds(b *testing.B) {
	m := open(b, config.Messages, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		respond(http.StatusOK, oneCall)(w, r)
	}), patient)
	raw := []byte(`{"content":[{"type":"text","text":"` + strings.Repeat("x", 500) + `"}]}`)
	for _, rounds := range []int{100, 500} {
		b.Run(strconv.Itoa(rounds), func(b *testing.B) {
			for b.Loop() {
				transcript := m.NewTranscript("", []model.Tool{add})
				for range rounds {
					reply, err := transcript.Request(b.Context(), model.Options{}, nil)
					if err != nil {
						b.Fatal(err)
					}
					transcript.AddReply(&reply.Finished, reply.Native)
					result := model.ReadResult(raw)
					result.Call = reply.Calls[0].ID
					transcript.AddInput(model.Input{Results: []model.Result{result}})
				}
			}
			b.ReportMetric(float64(b.N*rounds)/b.Elapsed().Seconds(), "rounds/s")
		})
	}
}
