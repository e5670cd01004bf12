package sim

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"waybill/internal/config"
	"waybill/internal/fault"
	"waybill/internal/model/scripted"
)

const modelHost = "model"

var apis = []config.API{config.Messages, config.Responses, config.Chat}

// serveModel has the scripted provider write its response, and sends that in parts.
func (w *world) serveModel(x *wire) {
	if w.modelFaults && w.odds(12) {
		w.next("the model cannot be reached")
		x.end(errRefused)
		return
	}
	written, request := httptest.NewRecorder(), x.WithContext(x.Context())
	request.Body = io.NopCloser(bytes.NewReader(x.body))
	w.cutShort = false
	w.provider.ServeHTTP(written, request)
	if written.Code == http.StatusBadRequest {
		w.broke(trueState, "the provider refuses the history: %s", written.Body)
	}
	cutShort, events := w.cutShort, strings.SplitAfter(written.Body.String(), "\n\n")
	for i, some := range slices.Collect(slices.Chunk(events, len(events)/(1+w.chance.IntN(3))+1)) {
		if w.next("the model writes"); i == 0 {
			x.begin(written.Code, written.Header())
		}
		x.send(strings.Join(some, ""))
	}
	switch {
	case !cutShort || w.odds(3):
		x.end(io.EOF)
	case w.odds(2):
		x.end(errReset)
	default:
		w.reach("the model stalls")
	}
}

// reply is the model's script: a few rounds of calls, and then an answer.
func (w *world) reply(r *scripted.Request) scripted.Reply {
	chat := w.chats[slices.IndexFunc(w.chats, func(c *chat) bool { return c.name == r.System })]
	w.checkRequest(chat, r)
	reply := scripted.Reply{Text: "On it.", Thinking: choose(w.scheduler, "", "Hm.")}
	if w.modelFaults && w.odds(3) {
		reply.Fail = choose(w.scheduler, scripted.EarlyEnd, scripted.EarlyEnd, scripted.EarlyEnd, scripted.OverloadedMidway, scripted.Overloaded, scripted.BadKey)
		w.reach("the model fails")
		w.suspects[fault.Model], w.cutShort = true, reply.Fail == scripted.EarlyEnd
	}
	if r.Replies() >= chat.rounds {
		return reply
	}
	for range 1 + w.chance.IntN(3) {
		c := w.newCall()
		if c.abandoned = reply.Fail != 0; w.modelFaults && w.odds(8) {
			c.tool = imagined
		}
		reply.Calls = append(reply.Calls, scripted.Call{ID: c.tag, Name: c.server + "__" + c.tool.name, Arguments: c.arguments})
	}
	return reply
}
