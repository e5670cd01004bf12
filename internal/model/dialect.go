package model

import (
	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/config"
	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
)

// A dialect is all that differs between the APIs. It holds no state.
type dialect interface {
	// tool returns a definition as the API's list of tools holds it.
	tool(tool Tool) jsontext.Value
	// begin writes the request up to the first item of the history.
	begin(b *body, name, system string, tools []jsontext.Value)
	// input writes answers to the last reply, then what the user says.
	input(b *body, answers []answer, said []piece)
	// reply writes a model's own message.
	reply(b *body, items []jsontext.Value)
	// settings returns the members of the request that follow the history.
	settings(s settings) jsontext.Value
	// translate returns what the API has for parameters of the Messages API.
	translate(params mcpwire.Object) mcpwire.Object

	// event adds one event of a response to s.
	event(s *stream, data mcpwire.Object) error
	// items returns a message in the API's own form.
	items(blocks []*block) []jsontext.Value
	// calls finds the calls in what items returned.
	calls(items []jsontext.Value) []*block
}

// A toolChanger is a dialect whose API can add tools without touching its list.
type toolChanger interface {
	changeTools(b *body, added []Tool, removed []string)
}

func dialectOf(api config.API) dialect {
	switch api {
	case config.Messages:
		return messages{}
	case config.Responses:
		return responses{}
	case config.Chat:
		return chat{}
	}
	return nil
}

// settings are the parts of a request that may change without harm to its prefix.
type settings struct {
	model     *Model
	maxTokens int // 0 leaves it to the provider
	noCalls   bool
}

// An answer is a Result that is ready to send.
type answer struct {
	id      string // the provider's id for the call
	block   string // its name in an Amendment
	pieces  []piece
	isError bool
	// references are deferred tools for the provider to load.
	references []string
}

// A block is one part of a model's message.
type block struct {
	kind ledger.PartKind // empty for what only the provider understands
	// text is the arguments, for a call.
	text     []byte
	shown    int // how much of text has been queued for viewers
	id, name string
	// native holds the provider's own members, if it was the one that wrote them.
	native mcpwire.Object
}

// A body is a request as far as it is written. Writing only appends, so a copy
// can be extended without disturbing the original.
type body struct {
	data  []byte
	items int
	spots []spot
	// changedTools records that the history uses a toolChanger.
	changedTools bool
}

// A spot is a place in a request that can be set aside if the provider points at it.
type spot struct {
	item, index int
	block       string
	kind        spotKind
}

type spotKind string

const (
	fileSpot   spotKind = "file"
	resultSpot spotKind = "tool result"
	replySpot  spotKind = "reply"
)

// open starts the body with the members of head and an open array.
func (b *body) open(head jsontext.Value, list string) {
	b.data = append(head[:len(head)-1], `,"`+list+`":[`...)
}

func (b *body) add(item jsontext.Value) {
	if b.items > 0 {
		b.data = append(b.data, ',')
	}
	b.data = append(b.data, item...)
	b.items++
}

// markFiles notes files that will be at this index in the content of the next item.
func (b *body) markFiles(index int, pieces ...piece) {
	for _, p := range pieces {
		if p.block != "" {
			b.spots = append(b.spots, spot{b.items, index, p.block, fileSpot})
		}
	}
}

// markAnswer is markFiles for an answer and the files in it.
func (b *body) markAnswer(index int, a answer) {
	b.markFiles(index, a.pieces...)
	if a.block != "" {
		b.spots = append(b.spots, spot{b.items, index, a.block, resultSpot})
	}
}

// content renders pieces that will follow first others in the next item.
func (b *body) content(first int, pieces []piece, render func(piece) jsontext.Value) []jsontext.Value {
	for i, p := range pieces {
		b.markFiles(first+i, p)
	}
	return mapped(pieces, render)
}

func mapped[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, v := range list {
		out[i] = f(v)
	}
	return out
}
