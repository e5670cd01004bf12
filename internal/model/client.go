package model

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"waybill/internal/config"
)

const (
	anthropicVersion = "2026-10-21"
	// maxErrorBody bounds what is read of a response that is not a reply.
	maxErrorBody = 64 << 10
)

var paths = map[config.API]string{config.Messages: "v1/messages", config.Responses: "responses", config.Chat: "chat/completions"}

// httpClient follows no redirect, which would take the key and the conversation to
// a place that nobody configured.
var httpClient = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	transport.WriteBufferSize = 256 << 10 // Most requests then leave in one write.
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

// post returns a response whenever there was one, whatever its status.
func (m *Model) post(ctx context.Context, b *body, relay *Relay) (*http.Response, error) {
	address, err := url.JoinPath(m.provider.BaseURL, paths[m.provider.API])
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(b.data))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json") // as the providers' SDKs send it, even for a stream
	req.Header.Set("User-Agent", "waybill")
	if m.provider.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+m.provider.APIKey)
	}
	for name, value := range m.provider.Headers {
		req.Header.Set(name, value)
	}
	if m.provider.API == config.Messages {
		setAnthropicHeaders(req.Header, b, cmp.Or(relay, &Relay{}))
	}
	client := *httpClient()
	client.Transport = cmp.Or(m.network, client.Transport)
	return client.Do(req)
}

func setAnthropicHeaders(header http.Header, b *body, relay *Relay) {
	header.Set("Anthropic-Version", cmp.Or(relay.Version, header.Get("Anthropic-Version"), anthropicVersion))
	betas := header.Values("Anthropic-Beta")
	if b.changedTools {
		betas = append(betas, toolChangeBetas)
	}
	if relay.Betas != "" {
		betas = append(betas, relay.Betas)
	}
	if len(betas) > 0 {
		header.Set("Anthropic-Beta", strings.Join(betas, ","))
	}
}
