package model

import (
	"cmp"
	"fmt"
	"net/http"

	"waybill/internal/fault"
)

// maxRejected is how often in a row a model may write what its provider rejects.
const maxRejected = 3

// explain says who must do what about a refusal of the request v.
func (t *Transcript) explain(r *refusal, v *view) *Error {
	e := t.classify(r, v)
	seen := t.model.evidence(r.message)
	if r.header != nil {
		seen = fmt.Sprintf("HTTP %d: %s", r.status, seen)
	}
	e.Fault = e.Fault.WithEvidence("%s", seen)
	return e
}

func (t *Transcript) classify(r *refusal, v *view) *Error {
	m, provider := t.model, t.model.provider
	fail := func(party fault.Party, code, message, remedy string) *Error {
		return &Error{Fault: fault.New(party, code, message, m.Ref).WithRemedy("%s", remedy)}
	}
	switch {
	case r.status == http.StatusPaymentRequired || r.says("spend_limit", "insufficient_quota", "credit balance"):
		return fail(fault.User, "model-budget", "the budget for %s is spent", "add credit or raise the limit with the provider, then retry")
	case r.status == http.StatusUnauthorized || r.status == http.StatusForbidden:
		key := cmp.Or(provider.KeyVariable, "the apiKey of provider "+provider.Name)
		return fail(fault.User, "model-auth", "the key for %s was refused", "check "+key+" (the daemon reads its environment when it starts), then retry")
	case r.status != http.StatusTooManyRequests && r.tooLong():
		e := fail(fault.Model, "context-full", "the conversation is too long for %s", "shorten it, or choose a model with a larger context")
		e.ContextFull = true
		return e
	case r.says("tool_use_failed"):
		e := fail(fault.Model, "model-bad-output", "%s wrote a call that its provider rejected", "retry, or choose another model")
		t.rejected++
		e.Retry = t.rejected%maxRejected != 0
		return e
	// llama.cpp answers 500 to an image or a schema that it cannot use.
	case r.passing() && !r.says("image input is not supported") && !r.noGrammar():
		e := fail(fault.Model, "model-unavailable", "%s is unavailable", "wait for the provider, or choose another model")
		if r.status == http.StatusTooManyRequests {
			e = fail(fault.Model, "model-rate-limited", "%s is limiting the rate of requests", "wait, or raise the limit with the provider")
		}
		e.Retry, e.After = true, r.retryAfter()
		return e
	}
	if amendment, what := t.amendFor(r, v); what != "" {
		amendment.Model = m.Ref
		return &Error{Amendment: &amendment, Fault: fault.New(fault.Model, "set-aside", "%s refused %s", m.Ref, what)}
	}
	switch {
	case r.status == http.StatusNotFound:
		return fail(fault.User, "model-not-found", "the provider does not know %s", "check the model's name and the provider's base URL")
	case r.status < http.StatusBadRequest:
		return fail(fault.User, "model-bad-endpoint", "the provider of %s did not answer with a stream of events", "check the provider's base URL and api")
	}
	return fail(fault.Model, "model-refused", "%s refused the request", "change what the provider names, or choose another model, then retry")
}
