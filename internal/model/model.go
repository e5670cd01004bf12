// Package model talks to language models over three APIs: Anthropic Messages,
// OpenAI Responses and Chat Completions.
//
// A Transcript turns what the ledger holds into the body of a request. It is
// built one event at a time and depends on nothing else, so each request extends
// the one before it byte for byte, also after a restart. That keeps a provider's
// cache warm and its thinking signatures valid.
package model

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"waybill/internal/config"
)

// defaultMaxTokens is asked for where an API wants a figure and none is configured.
const defaultMaxTokens = 32_000

// A Model is one model of one provider. It is safe for concurrent use.
type Model struct {
	// Ref is "provider/name".
	Ref string
	// Window is how many tokens a request may hold.
	Window int

	name     string
	provider *config.Provider
	dialect  dialect
	idle     time.Duration
	network  http.RoundTripper
}

// Open returns the model that ref names, or the configured one if ref is empty.
// It contacts nobody. Its error is a fault.
func Open(cfg *config.Config, ref string) (*Model, error) {
	provider, name, err := cfg.Provider(ref)
	if err != nil {
		return nil, err
	}
	return &Model{
		Ref:      provider.Name + "/" + name,
		Window:   cmp.Or(provider.ContextWindow, windowOf(provider, name)),
		name:     name,
		provider: provider,
		dialect:  dialectOf(provider.API),
		idle:     cfg.Timeouts.ModelIdle,
		network:  cfg.Network,
	}, nil
}

// windowOf is a guess for when none is configured. Too small a one only compacts early.
func windowOf(provider *config.Provider, name string) int {
	switch {
	case provider.Name == "ollama":
		return 32_768
	case strings.Contains(name, "claude-sonnet-5-6"):
		return 1_000_000
	case strings.Contains(name, "claude"):
		return 200_000
	case strings.Contains(name, "gpt-5"), strings.Contains(name, "gpt-6"):
		return 272_000
	default:
		return 128_000
	}
}
