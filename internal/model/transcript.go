package model

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/config"
	"waybill/internal/ledger"
	"waybill/internal/model/toolrules"
)

// A Transcript is a conversation as one model is to see it. The same sequence of
// calls always gives the same request. It keeps what it is given, which must not
// change afterwards, and is not safe for concurrent use.
type Transcript struct {
	model  *Model
	system string
	frozen []Tool
	// history replays every addition, for when an Amendment changes the past.
	history []func()
	amended amendments
	// replies counts the replies in history, and written those in the view.
	replies, written int
	// rejected counts the requests in a row whose output the provider rejected.
	rejected int
	// silences counts the requests in a row that timed out before any content.
	silences int

	tools   toolset
	usedIDs map[string]bool
	view
}

// A view is the part of a Transcript that a request extends on a copy.
type view struct {
	body
	// unanswered holds the calls of the last reply until they get their results.
	unanswered []openCall
	// ready says that a model can go on from here, and paused that this is because
	// the provider asked to be called again.
	ready, paused bool
	// added and removed are changes of tools that the model has yet to hear of.
	added   []Tool
	removed []string
	// estimated counts tokens from sizes. uncounted is how many more the provider
	// reported at the last reply.
	estimated, uncounted int
}

type openCall struct{ call, id string }

// amendments is the sum of the Amendments that apply to the model.
type amendments struct {
	tools, blocks        map[string]bool
	thinkingFrom         int // the first reply that keeps its thinking
	textOnly, plainTools bool
	looseSchemas         bool
	maxTokens            int
}

// NewTranscript starts a conversation. Its system prompt and tools are frozen.
func (m *Model) NewTranscript(system string, tools []Tool) *Transcript {
	t := &Transcript{model: m, system: system, frozen: tools}
	t.amended.tools, t.amended.blocks = map[string]bool{}, map[string]bool{}
	t.rewrite()
	return t
}

// AddInput adds what happened since the last reply. It must hold all the results
// for that reply: a call without one is answered with a stand-in. A result for
// any other call is told as news.
func (t *Transcript) AddInput(in Input) {
	t.record(func() { t.writeInput(&t.view, in) })
}

// AddReply adds a stored reply, which may come from any model.
func (t *Transcript) AddReply(finished *ledger.StepFinished, native jsontext.Value) {
	t.replies++
	t.record(func() { t.writeReply(finished, native) })
	if finished.Model == t.model.Ref {
		t.uncounted = max(0, finished.Usage.Total()-t.estimated)
	}
}

// ChangeTools tells the model of tools that came, changed or went, and leaves the
// earlier part of the request as it was.
func (t *Transcript) ChangeTools(added []Tool, removed []string) {
	t.record(func() { t.changeTools(added, removed) })
}

// Amend writes the history anew under a, unless a is for another model.
func (t *Transcript) Amend(a ledger.Amendment) {
	if a.Model != "" && a.Model != t.model.Ref {
		return
	}
	if a.MaxTokens > 0 {
		t.amended.maxTokens = a.MaxTokens
		return
	}
	if a.Tool != "" {
		t.amended.tools[a.Tool] = true
	}
	if a.Block != "" {
		t.amended.blocks[a.Block] = true
	}
	t.amended.textOnly = t.amended.textOnly || a.TextOnly
	t.amended.plainTools = t.amended.plainTools || a.PlainTools
	t.amended.looseSchemas = t.amended.looseSchemas || a.LooseSchemas
	// Any change to the past voids the signatures of the thinking that followed it.
	t.amended.thinkingFrom = t.replies
	t.rewrite()
}

// Tokens estimates how much of the model's Window the next request takes.
func (t *Transcript) Tokens() int { return t.estimated + t.uncounted }

func (t *Transcript) record(write func()) {
	t.history = append(t.history, write)
	write()
}

func (t *Transcript) rewrite() {
	t.view, t.usedIDs, t.written = view{estimated: toolrules.Tokens(len(t.system))}, map[string]bool{}, 0
	t.model.dialect.begin(&t.body, t.model.name, t.system, t.declareTools())
	for _, write := range t.history {
		write()
	}
}

// settle brings v to where a model can reply.
func (t *Transcript) settle(v *view) {
	if len(v.unanswered) > 0 {
		t.writeInput(v, Input{})
	}
	if !v.ready {
		t.writeInput(v, Input{Messages: []Message{{Text: "Continue."}}})
	}
	if !v.paused {
		t.writeToolChanges(v)
	}
}

func (t *Transcript) writeInput(v *view, in Input) {
	results := slices.Clone(in.Results)
	answers := make([]answer, len(v.unanswered))
	for i, open := range v.unanswered {
		result := Result{Call: open.call, IsError: true, Text: "No result was recorded for this call. It may or may not have run."}
		if j := slices.IndexFunc(results, func(r Result) bool { return r.Call == open.call }); j >= 0 {
			result = results[j]
			results = slices.Delete(results, j, j+1)
		}
		answers[i] = t.answer(v, open.id, result)
	}
	var said []piece
	for _, late := range results {
		said = append(said, t.pieces(v, "A result has arrived for the earlier call "+late.Call+":\n"+late.Text, late.Media)...)
	}
	for _, m := range in.Messages {
		said = append(said, t.message(v, m)...)
	}
	if len(answers)+len(said) == 0 {
		return
	}
	if t.tools.plain {
		said = append(t.describeToolChanges(v), said...)
	}
	t.model.dialect.input(&v.body, answers, said)
	v.unanswered, v.ready, v.paused = nil, true, false
}

func (t *Transcript) message(v *view, m Message) []piece {
	if m.Native == nil || t.model.provider.API != config.Messages {
		return t.pieces(v, m.Text, m.Attachments)
	}
	return mapped(elements(wellFormed(m.Native)), func(block jsontext.Value) piece { return piece{native: block} })
}

func (t *Transcript) answer(v *view, id string, r Result) answer {
	a := answer{id: id, block: r.Call, isError: r.IsError}
	if t.amended.blocks[r.Call] {
		a.block, r = "", Result{Text: "The model's provider refused to accept the result of " + r.Call + ", so it is left out."}
	}
	a.pieces = t.pieces(v, r.Text, r.Media)
	t.loadTools(v, &a, r.Found)
	return a
}

// pieces returns at least one piece and no blank one, as providers demand.
func (t *Transcript) pieces(v *view, text string, files []ledger.Attachment) []piece {
	var pieces []piece
	switch {
	case !blank(text):
		pieces = append(pieces, piece{text: text})
	case len(files) == 0:
		pieces = append(pieces, piece{text: "(empty)"})
	}
	for _, file := range files {
		pieces = append(pieces, t.filePiece(file))
	}
	for _, p := range pieces {
		v.estimated += p.tokens()
	}
	return pieces
}
