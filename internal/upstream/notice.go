package upstream

import (
	"context"
	"time"

	"waybill/internal/upstream/oauth"
)

// noticeEvery is how soon a login or logout on one node holds on the others.
const noticeEvery = 2 * time.Second

// FollowLogins keeps up with what other nodes of a cluster do, until ctx ends.
func (p *Pool) FollowLogins(ctx context.Context) {
	for ticker := time.Tick(noticeEvery); ; {
		select {
		case <-ticker:
		case <-ctx.Done():
			return
		}
		for _, pool := range p.withOthers() {
			pool.noticeLogins(ctx)
		}
	}
}

func (p *Pool) noticeLogins(ctx context.Context) {
	var accounts []*oauth.Account
	for _, s := range p.current().servers {
		if account := s.account.Load(); account != nil && account.InUse() {
			accounts = append(accounts, account)
		}
	}
	if len(accounts) == 0 {
		return
	}
	err := oauth.Notice(ctx, p.values, accounts, func(account *oauth.Account, loggedIn bool) {
		if loggedIn {
			p.loggedIn(account)
		} else {
			p.loggedOut(account)
		}
	})
	if err != nil && ctx.Err() == nil {
		p.log.Error("could not look for logins on other nodes", "error", err)
	}
}
