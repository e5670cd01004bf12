package model

import (
	"github.com/go-json-experiment/json/jsontext"
)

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
