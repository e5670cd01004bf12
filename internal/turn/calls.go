package turn

import (
	"cmp"
	"context"
	"slices"

	"waybill/internal/ledger"
)

// Calls returns a conversation's calls on all branches, oldest first. They come from
// its events, and so are right even while a full disk holds the ledger's index back.
func (e *Engine) Calls(ctx context.Context, id string) (calls []ledger.Call, err error) {
	err = e.with(ctx, id, func(c *conversation) error {
		c.cursor.Peek(func() {
			for _, call := range c.state.calls {
				calls = append(calls, call.detail().Call)
			}
		})
		return nil
	})
	slices.SortFunc(calls, func(a, b ledger.Call) int { return cmp.Compare(a.Seq, b.Seq) })
	return calls, err
}
