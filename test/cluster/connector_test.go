//go:build cluster

package cluster

import (
	"fmt"
	"io"
	"net/http"

	"waybill/internal/testserver"
	"waybill/test/harness"
)

// create asks, under the gate's name as its key, for a write on the caller's own
// server. It returns where the response will come, or else the error.
func (m *mall) create(through *harness.Daemon, gate string) <-chan string {
	return m.createWith(through, gate, "Idempotency-Key", gate)
}

// try is create as Anthropic's SDKs do it, which give no key and count their retries.
func (m *mall) try(through *harness.Daemon, gate string, retries int) <-chan string {
	return m.createWith(through, gate, "X-Stainless-Retry-Count", fmt.Sprint(retries))
}

func (m *mall) createWith(through *harness.Daemon, gate, header, value string) <-chan string {
	request := through.NewRequest(http.MethodPost, "/v1/messages", harness.Object{
		"model": "claude-sonnet-5-6", "max_tokens": 1000,
		"messages":    []harness.Object{{"role": "user", "content": fmt.Sprintf(`write {"hold":%q}`, gate)}},
		"mcp_servers": []harness.Object{{"type": "url", "name": "shop", "url": m.lentURL, "authorization_token": "lent-secret"}},
		"tools":       []harness.Object{{"type": "mcp_toolset", "mcp_server_name": "shop"}},
	})
	request.Header.Set(header, value)
	outcome := make(chan string, 1)
	go func() {
		ctx, cancel := m.patiently()
		defer cancel()
		var body []byte
		response, err := http.DefaultClient.Do(request.WithContext(ctx))
		if err == nil {
			defer response.Body.Close()
			body, err = io.ReadAll(response.Body)
		}
		outcome <- fmt.Sprint(string(body), err)
	}()
	return outcome
}

func aCallersOwnServerIsUsedWhereItWasLent(m *mall) {
	// Left to itself, Temporal would run two in three of these elsewhere.
	var outcomes []<-chan string
	for n := range 6 {
		m.server.Release(fmt.Sprint("lent", n))
		outcomes = append(outcomes, m.create(m.front, fmt.Sprint("lent", n)))
	}
	for range m.nodes {
		outcomes = append(outcomes, m.create(m.front, "one-key"))
	}
	m.await(testserver.Received, "one-key", 1)
	m.server.Release("one-key")
	for _, outcome := range outcomes {
		m.has(<-outcome, ok)
	}
	m.ran("one-key", 1)
}
