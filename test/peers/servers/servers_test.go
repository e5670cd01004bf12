//go:build peers

// Package servers tests Waybill as a client of other people's MCP servers.
package servers

import (
	"bufio"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"waybill/internal/contract"
	"waybill/internal/ledger"
	"waybill/internal/model/scripted"
	"waybill/test/harness"
	"waybill/test/peers"
)

// serve runs a daemon whose model makes these calls at once, and then repeats their results.
func serve(t *testing.T, servers harness.Object, calls ...scripted.Call) *harness.Daemon {
	model := httptest.NewServer(scripted.New(func(r *scripted.Request) scripted.Reply {
		var said []string
		for _, result := range r.Results() {
			said = append(said, result.Text)
		}
		if said == nil {
			return scripted.Reply{Calls: calls}
		}
		return scripted.Say(strings.Join(said, "\n"))
	}))
	t.Cleanup(model.Close)
	return harness.Serve(t, harness.Options{
		Config: harness.Object{"model": "anthropic/claude-sonnet-5-6", "mcpServers": servers},
		Env:    []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.URL},
	})
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// converse runs a turn in which every call must be answered, and returns the model's answer.
func converse(t *testing.T, d *harness.Daemon) string {
	t.Helper()
	c := d.Ask("Go ahead.")
	answer := c.Await(ledger.StatusIdle).Answer()
	for _, call := range c.Calls() {
		if call.State != ledger.Answered || call.IsError || call.Sends != 1 {
			t.Errorf("%s on %s is %s after %d sends: %v", call.Tool, call.Server, call.State, call.Sends, call.Fault)
		}
	}
	return answer
}

func TestAConversationUsesTheEverythingServer(t *testing.T) {
	d := serve(t, harness.Object{"all": harness.Object{"command": peers.Bin(t, "mcp-server-everything"), "approval": "allow"}},
		scripted.Call{Name: "all__get-sum", Arguments: `{"a":2,"b":3}`},
		scripted.Call{Name: "all__get-env", Arguments: `{}`},
		scripted.Call{Name: "all__trigger-long-running-operation", Arguments: `{"duration":0.2,"steps":2}`},
		scripted.Call{Name: "all__simulate-research-query", Arguments: `{"topic":"freight"}`}, // runs only as a task
	)
	answer := converse(t, d)
	contains(t, answer, "is 5", "PYTHONUTF8", "operation completed", "Research Report: freight")
	if strings.Contains(answer, "ANTHROPIC") || strings.Contains(answer, d.Token) {
		t.Errorf("the server was given the daemon's secrets:\n%s", answer)
	}
	var prompts contract.PromptList
	if d.API("GET", "/api/servers/all/prompts", nil, &prompts); len(prompts.Prompts) == 0 {
		t.Error("no prompts are listed")
	}
}

func TestAConversationUsesTheFilesystemServer(t *testing.T) {
	note := filepath.Join(t.TempDir(), "note.txt")
	entry := harness.Object{"command": peers.Bin(t, "mcp-server-filesystem"), "args": []string{filepath.Dir(note)}, "approval": "allow"}
	d := serve(t, harness.Object{"files": entry}, scripted.Call{Name: "files__write_file", Arguments: fmt.Sprintf(`{"path":%q,"content":"Grüße 🚚"}`, note)})
	converse(t, d)
	if text, err := os.ReadFile(note); string(text) != "Grüße 🚚" {
		t.Errorf("the file holds %q, %v", text, err)
	}
	contains(t, d.Run("call", "files", "read_text_file", fmt.Sprintf(`{"path":%q}`, note)).Stdout, "Grüße 🚚")
}

const token = "tok4n9QzXw7Lp2Vb8Rt5"

func startCRM(t *testing.T) (origin string) {
	cmd := exec.CommandContext(t.Context(), peers.Python(t), peers.Path(t, "servers/crm.py"))
	cmd.Env, cmd.Stderr = []string{"CRM_TOKEN=" + token}, os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(line)
}

func TestAPythonServerWithManyToolsIsCalledHoweverItIsServed(t *testing.T) {
	origin, servers := startCRM(t), harness.Object{}
	var calls []scripted.Call
	var rows []string
	for _, kind := range []string{
		"legacy/stateful/json", "legacy/stateful/sse", "legacy/stateless/json", "legacy/stateless/sse", "modern/stateful/sse", "modern/stateless/json",
	} {
		path := "/" + kind + "/mcp"
		for place, entry := range map[string]harness.Object{
			"header": {"url": origin + path, "headers": harness.Object{"Authorization": "Bearer " + token}},
			"path":   {"url": origin + "/" + token + path},
			"query":  {"url": origin + path + "?token=" + token},
		} {
			name := strings.ReplaceAll(kind, "/", "-") + "-" + place
			servers[name], entry["approval"] = entry, "allow"
			key := 9007199254740993 + 2*len(calls)
			calls = append(calls, scripted.Call{Name: name + "__lookup_84", Arguments: fmt.Sprintf(`{"key":%d}`, key)})
			rows = append(rows, fmt.Sprintf("row %d of table 84", key))
		}
	}
	d := serve(t, servers, calls...)
	contains(t, converse(t, d), rows...)

	var list contract.ServerList
	d.API("GET", "/api/servers", nil, &list)
	for _, s := range list.Servers {
		if modern := s.Protocol == "2026-07-28"; s.Tools != 85 || s.Restarts != 0 || modern != strings.HasPrefix(s.Name, "modern") {
			t.Errorf("%+v", s)
		}
	}
	if shown := fmt.Sprint(list) + d.Log(); strings.Contains(shown, token) {
		t.Errorf("the token is shown:\n%s", shown)
	}
}
