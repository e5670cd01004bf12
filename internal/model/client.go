package model

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"waybill/internal/config"
)

const (
	jsonType = "application/json"
	// maxErrorBody bounds what is read of a response that is not a reply.
	maxErrorBody = 64 << 10
)

// httpClient follows no redirect, which would take the key and the conversation to
// a place that nobody configured.
var httpClient = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	transport.WriteBufferSize = 256 << 10 // Most requests then leave in one write.
	return &http.Client{
		Transport:     boundedErrors{transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

// boundedErrors cuts error responses short, since the SDKs read them whole.
type boundedErrors struct{ http.RoundTripper }

func (b boundedErrors) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := b.RoundTripper.RoundTrip(req)
	if err == nil && res.StatusCode >= http.StatusBadRequest {
		res.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(res.Body, maxErrorBody), res.Body}
	}
	return res, err
}

// post returns a response whenever there was one, whatever its status. The clients
// are not made by NewClient, which would send one provider's key from the
// environment to every other.
func (m *Model) post(ctx context.Context, b *body, relay *Relay) (res *http.Response, err error) {
	if m.provider.API == config.Messages {
		client := anthropic.Client{Options: m.anthropicOptions(b, relay)}
		err = client.Post(ctx, "v1/messages", nil, &res)
		return res, err
	}
	path := "chat/completions"
	if m.provider.API == config.Responses {
		path = "responses"
	}
	client := openai.Client{Options: m.openaiOptions(b)}
	err = client.Post(ctx, path, nil, &res)
	return res, err
}

func (m *Model) anthropicOptions(b *body, relay *Relay) []anthropicoption.RequestOption {
	options := []anthropicoption.RequestOption{
		anthropicoption.WithHTTPClient(httpClient()),
		anthropicoption.WithBaseURL(m.provider.BaseURL),
		anthropicoption.WithMaxRetries(0),
		anthropicoption.WithRequestBody(jsonType, b.data),
	}
	if m.provider.APIKey != "" {
		options = append(options, anthropicoption.WithAPIKey(m.provider.APIKey))
	}
	for name, value := range m.provider.Headers {
		options = append(options, anthropicoption.WithHeader(name, value))
	}
	if b.changedTools {
		options = append(options, anthropicoption.WithHeaderAdd("anthropic-beta", toolChangeBetas))
	}
	if relay != nil && relay.Betas != "" {
		options = append(options, anthropicoption.WithHeaderAdd("anthropic-beta", relay.Betas))
	}
	if relay != nil && relay.Version != "" {
		options = append(options, anthropicoption.WithHeader("anthropic-version", relay.Version))
	}
	return options
}

func (m *Model) openaiOptions(b *body) []openaioption.RequestOption {
	options := []openaioption.RequestOption{
		openaioption.WithHTTPClient(httpClient()),
		openaioption.WithBaseURL(m.provider.BaseURL),
		openaioption.WithMaxRetries(0),
		openaioption.WithRequestBody(jsonType, b.data),
	}
	if m.provider.APIKey != "" {
		options = append(options, openaioption.WithAPIKey(m.provider.APIKey))
	}
	for name, value := range m.provider.Headers {
		options = append(options, openaioption.WithHeader(name, value))
	}
	return options
}
