package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/fault"
)

// An API is the wire format that a provider speaks.
type API string

// The APIs.
const (
	Messages  API = "messages"  // Anthropic Messages
	Responses API = "responses" // OpenAI Responses
	Chat      API = "chat"      // Chat Completions
)

// A Provider is a place where models answer.
type Provider struct {
	Name string
	API  API
	// BaseURL is as the API's own SDK takes it: without /v1 for Messages, and with
	// it for the others.
	BaseURL string
	APIKey  string
	// KeyVariable is where a built-in provider's key is looked for.
	KeyVariable string
	Headers     map[string]string
	// ContextWindow and MaxTokens are zero where the model's own figures hold.
	ContextWindow int
	MaxTokens     int
	// Thinking is one of ThinkingLevels, or empty for the model's default.
	Thinking string
	// Params, if set, is a JSON object whose members are added to each request.
	Params jsontext.Value
	// Fault says why the provider cannot be used.
	Fault *fault.Fault
}

// ThinkingLevels are the values of Provider.Thinking.
var ThinkingLevels = []string{"off", "low", "medium", "high"}

// builtIns are the providers that need no entry, in the order in which their keys
// choose a default model.
var builtIns = []struct {
	Provider
	urlVariable  string
	defaultModel string
}{
	{Provider{Name: "anthropic", API: Messages, BaseURL: "https://api.anthropic.com", KeyVariable: "ANTHROPIC_API_KEY"}, "ANTHROPIC_BASE_URL", "claude-sonnet-5-6"},
	{Provider{Name: "openai", API: Responses, BaseURL: "https://api.openai.com/v1", KeyVariable: "OPENAI_API_KEY"}, "OPENAI_BASE_URL", "gpt-6.2-sol"},
	{Provider{Name: "openrouter", API: Chat, BaseURL: "https://openrouter.ai/api/v1", KeyVariable: "OPENROUTER_API_KEY"}, "OPENROUTER_BASE_URL", "openrouter/auto"},
	{Provider{Name: "ollama", API: Chat, BaseURL: "http://127.0.0.1:11434/v1"}, "OLLAMA_BASE_URL", ""},
}

func builtInProviders(getenv func(string) string) map[string]*Provider {
	providers := make(map[string]*Provider)
	for _, b := range builtIns {
		p := b.Provider
		p.BaseURL, p.APIKey = cmp.Or(getenv(b.urlVariable), p.BaseURL), strings.TrimSpace(getenv(p.KeyVariable))
		providers[p.Name] = &p
	}
	return providers
}

// defaultModels names one model for each built-in provider that has a key.
func defaultModels(providers map[string]*Provider) (models []string) {
	for _, b := range builtIns {
		if b.defaultModel != "" && providers[b.Name].APIKey != "" {
			models = append(models, b.Name+"/"+b.defaultModel)
		}
	}
	return models
}

// lacksKey reports whether requests would go to a vendor's own address with no
// credential. Any other address may be a proxy that needs none.
func (p *Provider) lacksKey() bool {
	for _, b := range builtIns {
		if b.KeyVariable != "" && b.BaseURL == p.BaseURL {
			return p.KeyVariable != "" && p.APIKey == "" && len(p.Headers) == 0
		}
	}
	return false
}

// Provider splits "provider/name", or the configured model if model is empty, into
// a usable provider and its name for the model. Its error is a fault.
func (c *Config) Provider(model string) (*Provider, string, error) {
	model = cmp.Or(model, c.Model)
	prefix, name, _ := strings.Cut(model, "/")
	switch p := c.Providers[prefix]; {
	case model == "":
		return nil, "", fault.New(fault.User, "no-model", "no model is configured").
			WithRemedy(`set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY where the daemon starts, or set "model" in the config file (see: waybill config path)`)
	case p == nil || name == "":
		return nil, "", fault.New(fault.User, "unknown-provider", "model %q names no provider", model).
			WithRemedy("write it as PROVIDER/NAME, where PROVIDER is one of %s", strings.Join(slices.Sorted(maps.Keys(c.Providers)), ", "))
	case p.Fault != nil:
		return nil, "", p.Fault
	case p.lacksKey():
		return nil, "", fault.New(fault.User, "no-key", "there is no key for %s", model).
			WithRemedy(`set %s where the daemon starts, or give provider %q an "apiKey" in the config file`, p.KeyVariable, p.Name)
	default:
		return p, name, nil
	}
}
