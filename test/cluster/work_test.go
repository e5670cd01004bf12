//go:build cluster

package cluster

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"waybill/internal/model/scripted"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

// A shop is a cluster with a scripted model, and one MCP server that all nodes share.
type shop struct {
	*rig
	model  *scripted.Model
	server *testserver.Server
}

func newShop(t testing.TB, script scripted.Script) *shop {
	s := &shop{model: scripted.New(script), server: testserver.New(t, testserver.Options{})}
	provider := httptest.NewServer(s.model)
	t.Cleanup(provider.Close)
	s.rig = newRig(t, harness.Options{
		Env: []string{"ANTHROPIC_API_KEY=key", "ANTHROPIC_BASE_URL=" + provider.URL},
		Config: harness.Object{"mcpServers": harness.Object{"shop": harness.Object{
			"url": s.server.Listen(testserver.HTTPOptions{JSON: true}).URL, "approval": harness.Object{"*": "allow", "count": "ask"},
		}}},
	})
	return s
}

// obey makes the call that the prompt spells out as "TOOL ARGUMENTS", and then
// repeats the last result.
func obey(r *scripted.Request) scripted.Reply {
	if results := r.AllResults(); len(results) > 0 {
		return scripted.Say(results[len(results)-1].Text)
	}
	tool, arguments, _ := strings.Cut(r.Prompt(), " ")
	return scripted.Use("shop__"+tool, arguments)
}

// write is the next write of the conversation that began with r's first message.
func write(r *scripted.Request) scripted.Reply {
	return scripted.Use("shop__write", fmt.Sprintf(`{"by":%q,"n":%d}`, r.Messages[0].Text, r.Replies()))
}
