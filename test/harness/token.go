package harness

import (
	"net/http"
	"slices"

	"waybill/internal/access"
	"waybill/internal/contract"
)

// NewToken makes a token.
func (d *Daemon) NewToken(terms access.Terms) (made contract.NewToken) {
	d.t.Helper()
	d.API(http.MethodPost, "/api/tokens", terms, &made)
	return made
}

// As returns a client of the daemon whose requests and commands bear another token.
func (d *Daemon) As(token string) *Daemon {
	other := *d
	other.Token, other.Env = token, append(slices.Clone(d.Env), "WAYBILL_TOKEN="+token)
	return &other
}
