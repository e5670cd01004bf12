package upkeep

import (
	"context"
	"iter"

	"waybill/internal/ledger"
)

// page is how many rows of an index are read at once.
const page = 2000

// loneCalls yields the calls outside conversations that match, however many there are.
func loneCalls(ctx context.Context, index ledger.Index, filter ledger.CallFilter) iter.Seq2[ledger.Call, error] {
	filter.Limit = page
	return paged(func() ([]ledger.Call, error) { return index.Calls(ctx, filter) }, func(c ledger.Call) bool {
		filter.Before = c.ID
		return c.Conversation == ""
	})
}

// conversations yields those that match, however many there are.
func conversations(ctx context.Context, index ledger.Index, filter ledger.ConversationFilter) iter.Seq2[ledger.Conversation, error] {
	filter.Limit = page
	return paged(func() ([]ledger.Conversation, error) { return index.Conversations(ctx, filter) }, func(c ledger.Conversation) bool {
		filter.Before = c.ActiveAt
		return true
	})
}

// paged reads until a page is not full. pass moves on past a row, and says whether to yield it.
func paged[T any](read func() ([]T, error), pass func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for more := true; more; {
			rows, err := read()
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range rows {
				if pass(row) && !yield(row, nil) {
					return
				}
			}
			more = len(rows) == page
		}
	}
}
