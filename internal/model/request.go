package model

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
	"waybill/internal/model/toolrules"
)

const (
	// settingsRoom is kept free after the history, so that ending a request does
	// not copy it.
	settingsRoom = 1 << 10
	// maxCallID is the longest id that OpenAI takes back.
	maxCallID = 64
)

// Options hold for one request only.
type Options struct {
	// Instruction is a last message from the user, to be answered without calls.
	Instruction string
	// Relay is set for a request that is made for a caller of the Messages API.
	Relay *Relay
}

// A Reply is a complete message from a model.
type Reply struct {
	// Finished and Native are what to store, and to give to AddReply.
	Finished ledger.StepFinished
	Native   jsontext.Value
	// Unsent is the end of the streamed text, which the callback has not seen.
	Unsent []ledger.TextStreamed
	// Calls are in the order of the call parts of Finished.
	Calls []Call
}

// A Call is a model's request to run a tool.
type Call struct {
	// ID is Waybill's own.
	ID   string
	Name string
	// Arguments is always an object.
	Arguments jsontext.Value
	// Repaired points to the arguments that were JSON inside a string.
	Repaired []string
	// Fault says why the call must not run.
	Fault *fault.Fault
}

// Request asks the model for its next reply, once, and leaves the transcript as it
// was. Whenever it would have to wait for the model, it first hands the text that
// has gathered to onText, which may be nil.
//
// The error is ctx's, onText's or an *Error.
func (t *Transcript) Request(ctx context.Context, options Options, onText func([]ledger.TextStreamed) error) (*Reply, error) {
	t.data = slices.Grow(t.data, settingsRoom)
	v := t.view
	if options.Instruction != "" {
		t.writeInput(&v, Input{Messages: []Message{{Text: options.Instruction}}})
	}
	t.settle(&v)
	v.data = append(append(v.data, "],"...), t.settings(options)[1:]...)

	s := &stream{onText: onText, relay: options.Relay, opening: min(1<<t.silences, patience)}
	bodyRead, err := t.model.exchange(ctx, &v.body, s)
	if !bodyRead {
		// The transport may still be reading the room that the next append would use.
		t.data = slices.Clip(t.data)
	}
	if len(s.blocks) > 0 {
		t.silences = 0
	} else if fault.Is(err, codeStalled) {
		t.silences = min(t.silences+1, patience)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return nil, t.explain(refused, &v)
	}
	if err != nil {
		return nil, err
	}
	t.rejected = 0
	return t.finish(s), nil
}

// settings lays the owner's parameters over Waybill's, and a caller's over both.
func (t *Transcript) settings(options Options) jsontext.Value {
	m := t.model
	s := settings{m, t.maxTokens(m.provider.MaxTokens), options.Instruction != "" && len(t.tools.listed) > 0}
	params := mcpwire.Members(m.provider.Params)
	if options.Relay != nil {
		asked := mcpwire.Members(options.Relay.Params)
		s.maxTokens = t.maxTokens(number(asked.Get("max_tokens")))
		params = append(params, m.dialect.translate(asked.Without("max_tokens"))...)
	}
	own := m.dialect.settings(s)
	if len(params) == 0 {
		return own
	}
	merged := mcpwire.Members(own)
	for _, param := range params.Without("model", "system", "instructions", "tools", "messages", "input", "stream") {
		merged = merged.With(param.Name(), param.Value)
	}
	return merged.JSON()
}

// maxTokens lowers limit to the most that the provider is known to allow.
func (t *Transcript) maxTokens(limit int) int {
	if most := t.amended.maxTokens; most > 0 && (limit == 0 || limit > most) {
		return most
	}
	return limit
}

func (t *Transcript) finish(s *stream) *Reply {
	reply := &Reply{Finished: ledger.StepFinished{Model: t.model.Ref, Stop: s.stop, Usage: s.usage}, Unsent: s.unsent}
	for i, b := range s.blocks {
		part := ledger.Part{Kind: b.kind}
		switch {
		case b.kind == ledger.PartCall && s.stop != ledger.StopRefusal:
			call := t.finishCall(b, s.blocks[:i], s.stop)
			reply.Calls, part.Call, part.Name = append(reply.Calls, call), call.ID, call.Name
		case (b.kind == ledger.PartText || b.kind == ledger.PartThinking) && len(b.text) > 0:
			part.Text = string(b.text)
		default:
			continue
		}
		reply.Finished.Parts = append(reply.Finished.Parts, part)
	}
	if s.stop == ledger.StopEnd && len(reply.Calls) > 0 {
		reply.Finished.Stop = ledger.StopCalls
	}
	var items []jsontext.Value
	if s.stop != ledger.StopRefusal {
		items = t.model.dialect.items(s.blocks)
	}
	reply.Native = nativeReply(t.model.provider.API, items, s.ending)
	return reply
}

// finishCall reads a call, and leaves b in a form that the provider will take back.
func (t *Transcript) finishCall(b *block, earlier []*block, stop ledger.Stop) Call {
	call := Call{ID: ledger.NewCallID()}
	arguments, ok := parseArguments(b.text)
	switch {
	case stop == ledger.StopLength || stop == ledger.StopContextFull:
		call.Fault = fault.New(fault.Model, "arguments-cut", "the reply reached its token limit before its calls were complete, so this call was not run").
			WithRemedy("make fewer calls at once, or split the work into calls with shorter arguments")
	case !ok:
		call.Fault = fault.New(fault.Model, "arguments-invalid", "the arguments are not a JSON object, so the call was not run").
			WithEvidence("%s", excerpt(string(b.text))).WithRemedy("make the call again with valid JSON")
	}
	call.Name, call.Arguments = unwrapCall(b.name, arguments)
	if tool := t.tools.byName[call.Name]; tool != nil {
		call.Arguments, call.Repaired = toolrules.Repair(call.Arguments, tool.InputSchema)
	}
	// A model does best with ids of its own making, where they can serve.
	if !t.model.acceptsID(b.id) || t.usedIDs[b.id] || slices.ContainsFunc(earlier, func(other *block) bool { return other.id == b.id }) {
		b.id = call.ID
	}
	b.name, b.text = legalName(b.name), wellFormed(arguments)
	return call
}

func (m *Model) acceptsID(id string) bool {
	extra := "_-"
	if _, compatible := m.dialect.(chat); compatible {
		extra = "_-.:"
	}
	return len(id) <= maxCallID && toolrules.Plain(id, extra)
}
