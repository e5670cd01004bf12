package serve_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/mcpwire"
	"waybill/internal/mcpwire/serve"
)

func FuzzAnyBodyIsAnsweredInJSONRPC(f *testing.F) {
	for _, seed := range []string{initialize, call, "[" + initialize + "," + ping + ",7]", `{"jsonrpc":"2.0","id":1,"method":"x","params":{` + modernMeta + `}}`} {
		f.Add(seed, "")
		f.Add(seed, "2026-07-28")
	}
	f.Fuzz(func(t *testing.T, payload, revision string) {
		s := serve.New(handler(func(_ context.Context, req *serve.Request) serve.Response { return serve.Result(req.Params...) }), serve.Options{})
		defer s.Close()
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(payload)), httptest.NewRecorder()
		r.Header.Set("Accept", "application/json")
		r.Header.Set(mcpwire.HeaderRevision, revision)
		r.Header.Set(mcpwire.HeaderMethod, "x")
		if s.ServeHTTP(w, r); w.Code == http.StatusAccepted {
			return
		}
		answers, err := mcpwire.Elements(w.Body.Bytes())
		if err != nil {
			answers = []jsontext.Value{w.Body.Bytes()}
		}
		for _, answer := range answers {
			if m, err := mcpwire.Parse(answer); err != nil || mcpwire.ParseError(m.Error).Code == mcpwire.CodeInternalError {
				t.Errorf("got %s", answer)
			}
		}
	})
}
