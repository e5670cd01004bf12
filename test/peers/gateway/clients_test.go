//go:build peers

package gateway_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"waybill/internal/testserver"
	"waybill/test/harness"
	"waybill/test/peers"
)

// An answer is what an SDK made of a call: a result or an error.
type answer struct {
	Text    string `json:"text"`
	IsError bool   `json:"isError"`
	Error   string `json:"error"`
}

// A caller makes one call at a time through an SDK's client.
type caller func(tool, arguments string) answer

// A connector connects an SDK to a URL or, if target is longer, to a command.
type connector func(t *testing.T, d *harness.Daemon, target ...string) caller

func script(program func(testing.TB) string, file, mode string) connector {
	return func(t *testing.T, d *harness.Daemon, target ...string) caller {
		cmd := exec.Command(program(t), append([]string{peers.Path(t, "gateway/clients/"+file), mode}, target...)...)
		cmd.Env = d.Env
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		p := harness.Spawn(t, cmd)
		t.Cleanup(func() {
			in.Close()
			p.Wait()
		})
		lines := bufio.NewReader(out)
		return func(tool, arguments string) (a answer) {
			fmt.Fprintf(in, `{"name":%q,"arguments":%s}`+"\n", tool, arguments)
			line, err := lines.ReadBytes('\n')
			if err != nil || json.Unmarshal(line, &a) != nil {
				a.Error = fmt.Sprintf("the client died: %v %s", err, line)
			}
			return a
		}
	}
}

func node(testing.TB) string { return "node" }

func goSDK(revision string) connector {
	return func(t *testing.T, d *harness.Daemon, target ...string) caller {
		var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: target[0]}
		if len(target) > 1 {
			transport = &mcp.CommandTransport{Command: d.Command(target[1:]...)}
		}
		client := mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1"}, nil)
		session, err := client.Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { session.Close() })
		return func(tool, arguments string) (a answer) {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)})
			if err != nil {
				return answer{Error: err.Error()}
			}
			for _, block := range result.Content {
				a.Text += block.(*mcp.TextContent).Text + "\n"
			}
			return answer{Text: strings.TrimSpace(a.Text), IsError: result.IsError}
		}
	}
}

func serveTestServer(t *testing.T) (*harness.Daemon, *testserver.Server) {
	s := testserver.New(t, testserver.Options{})
	return harness.Serve(t, harness.Options{Config: harness.Object{"mcpServers": harness.Object{"s": s.JSON()}}}), s
}

func urlOf(d *harness.Daemon) string { return d.URL + "/mcp/s?token=" + d.Token }

// TestMain lets the test that only waits run beside the others on a small machine.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // The command line is parsed later, and overrules this.
	m.Run()
}

func TestTheTypeScriptClientGetsTheResultOfASilent75SecondTool(t *testing.T) {
	t.Parallel()
	d, s := serveTestServer(t)
	call := script(node, "client.mjs", "v1")(t, d, urlOf(d))
	if a := call("read", `{}`); a.Text != "ok" {
		t.Fatalf("%+v", a)
	}
	done := time.AfterFunc(75*time.Second, func() { s.Release("g") })
	defer done.Stop()
	handOff := call("write", `{"hold":"g"}`)
	id := regexp.MustCompile(`call_\w+`).FindString(handOff.Text)
	if !handOff.IsError || id == "" {
		t.Fatalf("no hand-off: %+v", handOff)
	}
	if a := call("waybill_wait", `{"id":"`+id+`"}`); a != (answer{Text: "ok"}) || len(s.Log(testserver.Received, "write")) != 1 {
		t.Errorf("got %+v after the calls %v", a, s.Log(testserver.Received, "write"))
	}
}

func TestSDKClientsKeepWorkingThroughCrashes(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]connector{
		"TypeScript 1":  script(node, "client.mjs", "v1"),
		"TypeScript 2":  script(node, "client.mjs", "v2"),
		"Python legacy": script(peers.Python, "client.py", "legacy"),
		"Python modern": script(peers.Python, "client.py", "auto"),
		"Go legacy":     goSDK(legacy),
		"Go modern":     goSDK(modern),
	} {
		t.Run(name+" over HTTP", func(t *testing.T) {
			t.Parallel()
			d, s := serveTestServer(t)
			crashes(t, d, s, connect(t, d, urlOf(d)), false)
		})
		t.Run(name+" over stdio", func(t *testing.T) {
			t.Parallel()
			d, s := serveTestServer(t)
			crashes(t, d, s, connect(t, d, harness.Binary(t), "stdio", "s"), true)
		})
	}
}

func crashes(t *testing.T, d *harness.Daemon, s *testserver.Server, call caller, bridged bool) {
	expect := func(when string, a answer, text string) {
		t.Helper()
		if !strings.Contains(a.Text, text) {
			t.Fatalf("%s: got %+v, want %q", when, a, text)
		}
	}
	expect("at first", call("write", `{}`), "ok")
	expect("as the server crashes", call("write", `{"crash":true}`), "outcome is unknown")
	expect("after the server's crash", call("read", `{}`), "ok")

	d.Crash()
	expect("after an idle daemon was killed", call("read", `{}`), "ok")

	const held = `{"hold":"never","progress":1}`
	interrupted := make(chan answer, 1)
	go func() { interrupted <- call("write", held) }()
	s.Await(testserver.Received, "write", 3)
	time.Sleep(time.Second) // By now the answer is a stream, which some clients resume.
	d.Crash()
	a := <-interrupted
	if a.Error != "" && !bridged { // The SDK gave up the request, so its user sends it again.
		t.Logf("re-sending after: %s", a.Error)
		a = call("write", held)
	}
	expect("as the daemon is killed", a, "outcome is unknown")
	expect("after the daemon was killed", call("write", `{}`), "ok")
	if writes := s.Log(testserver.Received, "write"); len(writes) != 4 {
		t.Errorf("the server got %v", writes)
	}
}
