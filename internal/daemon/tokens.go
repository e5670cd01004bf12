package daemon

import (
	"context"
	"os"
	"strings"
	"sync"

	"waybill/internal/access"
	"waybill/internal/fault"
)

// requireSharedToken refuses a node that would make up a token of its own, which
// every other node behind the balancer would turn away.
func (d *daemon) requireSharedToken() error {
	if d.Database == "" || strings.TrimSpace(os.Getenv("WAYBILL_TOKEN")) != "" {
		return nil
	}
	return fault.New(fault.User, "no-token", "a node of a cluster needs WAYBILL_TOKEN").
		WithRemedy("set it to the same secret on every node; `openssl rand -hex 24` makes one")
}

func (d *daemon) openTokens(ctx context.Context, background *sync.WaitGroup) (err error) {
	if d.tokens, err = access.Open(ctx, d.store, d.shared != nil, d.pool.Dismiss); err == nil && d.shared != nil {
		background.Go(func() {
			d.tokens.Follow(ctx, func(err error) { d.Logger.Error("could not look for revoked tokens", "error", err) })
		})
	}
	return err
}
