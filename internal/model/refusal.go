package model

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"waybill/internal/fault"
	"waybill/internal/mcpwire"
)

const (
	// maxRetryAfter bounds how long a provider can make us wait between attempts.
	maxRetryAfter = time.Hour
	// maxRejected is how often in a row a model may write what its provider rejects.
	maxRejected = 3
)

// A refusal is a provider's error, from a status or from inside a stream.
type refusal struct {
	status int // 0 if nothing says what kind it is
	header http.Header
	// codes are the machine-readable names that it came with.
	codes   []string
	message string
	param   string
}

func (r *refusal) Error() string { return r.message }

func readRefusal(status int, header http.Header, text []byte) *refusal {
	if list := elements(text); len(list) == 1 {
		text = list[0]
	}
	fields := mcpwire.Members(text)
	if inner := mcpwire.Members(fields.Get("error")); inner != nil {
		fields = inner
	} else if status == http.StatusOK && fields.Get("error") == nil {
		return &refusal{status: status, message: string(text)}
	}
	r := &refusal{
		status:  status,
		header:  header,
		codes:   []string{fields.Text("type"), fields.Text("code"), fields.Text("details", "error_code")},
		message: strings.TrimSpace(cmp.Or(fields.Text("message"), fields.Text("error"), string(text)) + " " + fields.Text("metadata", "raw")),
		param:   fields.Text("param"),
	}
	if status < http.StatusMultipleChoices {
		r.status = cmp.Or(number(fields.Get("status_code")), number(fields.Get("code")), statusOfCode[r.codes[1]], statusOfCode[r.codes[0]])
	}
	return r
}

// statusOfCode places the errors that come inside a stream and will not pass.
var statusOfCode = map[string]int{
	"invalid_request_error": http.StatusBadRequest,
	"invalid_prompt":        http.StatusBadRequest,
	"invalid_image":         http.StatusBadRequest,
	"authentication_error":  http.StatusUnauthorized,
	"billing_error":         http.StatusPaymentRequired,
	"permission_error":      http.StatusForbidden,
	"not_found_error":       http.StatusNotFound,
	"request_too_large":     http.StatusRequestEntityTooLarge,
	"rate_limit_error":      http.StatusTooManyRequests,
	"rate_limit_exceeded":   http.StatusTooManyRequests,
}

// says reports whether the refusal's codes or words hold one of the phrases.
func (r *refusal) says(phrases ...string) bool {
	text := strings.ToLower(strings.Join(r.codes, " ") + " " + r.message + " " + r.param)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// passing reports whether the provider's trouble is of a kind that goes by.
func (r *refusal) passing() bool {
	if advice := r.header.Get("X-Should-Retry"); advice != "" {
		return advice == "true"
	}
	return r.status == 0 || r.status >= http.StatusInternalServerError ||
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, r.status)
}

func (r *refusal) retryAfter() time.Duration {
	var wait float64
	after := r.header.Get("Retry-After")
	if ms, err := strconv.ParseFloat(r.header.Get("Retry-After-Ms"), 64); err == nil {
		wait = ms / 1000
	} else if date, err := http.ParseTime(after); err == nil {
		wait = time.Until(date).Seconds()
	} else {
		wait, _ = strconv.ParseFloat(after, 64)
	}
	return max(0, time.Duration(min(wait, maxRetryAfter.Seconds())*float64(time.Second)))
}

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

// noGrammar reports that llama.cpp failed on some tool's schema. It does not say which.
func (r *refusal) noGrammar() bool {
	return r.says("schema conversion failed", "unable to generate parser", "failed to parse grammar")
}

func (r *refusal) tooLong() bool {
	return r.status == http.StatusRequestEntityTooLarge || r.says("prompt is too long", "context_length_exceeded", "context length",
		"context window", "context size", "context limit", "too many images", "too much media", "maximum number of tokens")
}
