package config

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"waybill/internal/config/jsonc"
	"waybill/internal/fault"
)

var providerKeys = vocabulary{ours: "api|type baseUrl|url apiKey headers contextWindow maxTokens thinking params"}

// apis maps the folded names that people give to APIs.
var apis = map[string]API{
	"messages": Messages, "anthropic": Messages, "responses": Responses,
	"chat": Chat, "chatcompletions": Chat, "openaicompatible": Chat,
}

func (r *reader) models(c *Config, o map[string]jsonc.Node) {
	c.Providers = builtInProviders(os.Getenv)
	for _, m := range r.members(o["providers"]) {
		p := cmp.Or(c.Providers[m.Name()], &Provider{Name: m.Name(), API: Chat})
		p.Fault = r.entry(func() { r.provider(p, m) })
		c.Providers[p.Name] = p
	}
	model := func(n jsonc.Node) string {
		model := r.word(n)
		if _, _, err := c.Provider(model); model != "" && fault.Is(err, "unknown-provider") {
			r.fail(n, "unknown-provider", "names no provider", fault.From(err).Remedy)
		}
		return model
	}
	c.Models = slices.DeleteFunc(each(o["models"], model), func(model string) bool { return model == "" })
	if len(c.Models) == 0 {
		c.Models = defaultModels(c.Providers)
	}
	// A "model" that is wrong must not send the conversation to some other provider.
	if f := r.entry(func() { c.Model = model(o["model"]) }); f == nil && c.Model == "" && len(c.Models) > 0 && !r.slipFor("model").Present() {
		c.Model = c.Models[0]
	}
}

func (r *reader) provider(p *Provider, n jsonc.Node) {
	o := r.object(n, providerKeys)
	if o["api"].Present() {
		if p.API = apis[fold(r.word(o["api"]))]; p.API == "" {
			r.expected(o["api"], "one of messages, responses, chat")
		}
	}
	p.BaseURL = cmp.Or(r.url(o["baseUrl"]), p.BaseURL)
	if o["apiKey"].Present() {
		p.APIKey = strings.TrimSpace(r.credential(o["apiKey"]))
	}
	p.Headers, p.Thinking = r.headers(o["headers"]), r.choice(o["thinking"], ThinkingLevels...)
	p.ContextWindow, p.MaxTokens = r.count(o["contextWindow"]), r.count(o["maxTokens"])
	if len(r.members(o["params"])) > 0 {
		p.Params = o["params"].MapStrings(r.text)
	}
	if p.BaseURL == "" && r.spoiled == nil {
		r.fail(n, "config-value", `needs a "baseUrl"`, `for example "http://127.0.0.1:8080/v1"`)
	}
	if strings.Contains(p.Name, "/") {
		r.fail(n, "config-value", "has a slash in its name", "rename it: a slash divides the provider from the model")
	}
}
