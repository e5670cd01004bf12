// Package access knows who is asking, and what they may use. docs/teams.md has the rules.
//
// The daemon's own token, WAYBILL_TOKEN, is the nil *Token, and its owner is "". So
// someone who works alone has nothing in a context, a record or an index.
package access

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"waybill/internal/config"
	"waybill/internal/fault"
)

// First is what people call the owner "".
const First = "first"

// The codes of this package's faults.
const (
	CodeForbidden = "forbidden"
	CodeRevoked   = "token-revoked"
	CodeRate      = "rate-limited"
)

// Terms are what a token is good for. They never change.
type Terms struct {
	// Owner is whose conversations, calls, logins and server processes it reaches.
	Owner string `json:"owner"`
	// Admin lets it change servers, manage tokens and stop the daemon.
	Admin bool `json:"admin,omitzero"`
	// Allow lists what it may use, each as SERVER or SERVER/TOOL, in which * stands
	// for any text. Prompts and resources come only with a whole server.
	Allow []string `json:"allow,omitempty"`
	// Rate is the most requests that it may make of a node in a minute, if not 0.
	Rate int `json:"rate,omitzero"`
	// Note says what it is for.
	Note string `json:"note,omitempty"`
}

// A TokenInfo describes a token, and holds no secret.
type TokenInfo struct {
	ID string `json:"id"`
	Terms
	CreatedAt time.Time `json:"createdAt"`
}

// A Token is one that was in force when it was looked up. All methods work on nil.
type Token struct {
	record  record
	limiter *rate.Limiter
	life    context.Context
	revoke  context.CancelFunc
}

type contextKey struct{}

// With returns a context that bears t.
func With(ctx context.Context, t *Token) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// From returns the token that ctx bears.
func From(ctx context.Context) *Token {
	t, _ := ctx.Value(contextKey{}).(*Token)
	return t
}

// ID is how the ledger names the token.
func (t *Token) ID() string {
	if t == nil {
		return ""
	}
	return t.record.ID
}

// Owner is how the ledger names the token's owner.
func (t *Token) Owner() string {
	if t == nil || t.record.Owner == First {
		return ""
	}
	return t.record.Owner
}

// IsAdmin is as in Terms.
func (t *Token) IsAdmin() bool { return t == nil || t.record.Admin }

// OnRevoked calls f once this node learns that the token is revoked, unless stop is called first.
func (t *Token) OnRevoked(f func()) (stop func() bool) {
	if t == nil {
		return func() bool { return true }
	}
	return context.AfterFunc(t.life, f)
}

// HasServer reports whether the token may use anything of a server.
func (t *Token) HasServer(server string) bool {
	return t.allows(server, func(string) bool { return true })
}

// HasAll reports whether the token may use the whole of a server.
func (t *Token) HasAll(server string) bool {
	return t.allows(server, func(tools string) bool { return tools == "*" })
}

// HasTool reports whether the token may call a tool.
func (t *Token) HasTool(server, tool string) bool {
	return t.allows(server, func(tools string) bool { return config.Matches(tools, tool) })
}

func (t *Token) allows(server string, covers func(tools string) bool) bool {
	return t.IsAdmin() || slices.ContainsFunc(t.record.Allow, func(pattern string) bool {
		servers, tools, some := strings.Cut(pattern, "/")
		if !some {
			tools = "*"
		}
		return config.Matches(servers, server) && covers(tools)
	})
}

// Spend counts a request against the rate limit. If there is no room for it, it
// returns a fault, and how long until there is.
func (t *Token) Spend() (wait time.Duration, _ *fault.Fault) {
	if t == nil || t.limiter == nil || t.limiter.Allow() {
		return 0, nil
	}
	wait = time.Duration((1 - t.limiter.Tokens()) / float64(t.limiter.Limit()) * float64(time.Second))
	return wait, fault.New(fault.Client, CodeRate, "this token may make %d requests a minute", t.record.Rate).
		WithRemedy("wait for as long as Retry-After says, or ask an admin for a token with a higher rate")
}

// Forbidden is the fault for something that a token may not do.
func Forbidden(format string, args ...any) *fault.Fault {
	return fault.New(fault.User, CodeForbidden, "this token may not "+format, args...).WithRemedy("ask an admin for one that may")
}
