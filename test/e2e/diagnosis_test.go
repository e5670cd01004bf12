package e2e_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"waybill/internal/contract"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func diagnose(t *testing.T, d *harness.Daemon, code int, args ...string) (diagnosis contract.Diagnosis) {
	t.Helper()
	out := d.Run(append([]string{"doctor", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out.Stdout), &diagnosis); err != nil || out.Code != code || strings.Contains(out.Stdout, d.Token) {
		t.Fatalf("doctor %q: want exit %d, JSON and no token; got %+v", args, code, out)
	}
	return diagnosis
}

func codesOf(d contract.Diagnosis) (codes []string) {
	for _, f := range d.Findings {
		codes = append(codes, f.Code)
	}
	return codes
}

func serveProbe(t *testing.T) *harness.Daemon {
	t.Parallel()
	return harness.Serve(t, harness.Options{Config: object{"mcpServers": object{
		"good":  object{"command": harness.Binary(t), "args": []string{"probe"}},
		"noisy": object{"command": harness.Binary(t), "args": []string{"probe", "--misbehave", "stdout-noise"}},
	}}})
}

func TestTheDoctorFindsNothingWrongWithTheGateway(t *testing.T) {
	d := serveProbe(t)
	for _, target := range [][]string{
		{d.URL + "/mcp"}, {d.URL + "/mcp/noisy"}, {d.URL + "/token/" + d.Token + "/mcp"}, {"--env", "WAYBILL_URL", "--env", "WAYBILL_TOKEN", "--", harness.Binary(t), "stdio"},
	} {
		if diagnosis := diagnose(t, d, 0, target...); len(diagnosis.Findings) > 0 {
			t.Errorf("%v: got %+v", target, diagnosis.Findings)
		}
	}
}

func TestTheDoctorChecksConfiguredServersFromTheTerminalAndTheAPI(t *testing.T) {
	d := serveProbe(t)
	junit := filepath.Join(d.Home, "doctor.xml")
	all := diagnose(t, d, 1, "--junit", junit)
	if report, _ := os.ReadFile(junit); len(all.Servers) != 2 || fmt.Sprint(codesOf(all)) != "[stdout-noise]" || !strings.Contains(string(report), `type="stdout-noise"`) {
		t.Errorf("got %+v and %s", all, report)
	}
	if out := d.Run("doctor", "good", "--call", "echo", `{"text":"hello"}`); out.Code != 0 || !strings.Contains(out.Stdout, "echo answered in") {
		t.Errorf("got %+v", out)
	}
	var one contract.Diagnosis
	if d.API("POST", "/api/servers/noisy/doctor", nil, &one); fmt.Sprint(codesOf(one)) != "[stdout-noise]" {
		t.Errorf("the API gave %+v", one)
	}
}

func TestAServerBehindALoginIsCheckedWithTheDaemonsToken(t *testing.T) {
	t.Parallel()
	guarded := testserver.New(t, testserver.Options{}).Listen(testserver.HTTPOptions{Wrap: new(testserver.Authority).Wrap})
	d := harness.Serve(t, harness.Options{Config: object{"mcpServers": object{"crm": object{"url": guarded.URL}}}})
	if got := codesOf(diagnose(t, d, 0)); fmt.Sprint(got) != "[auth-required]" {
		t.Errorf("before the login: got %v", got)
	}
	var login contract.Link
	d.API("POST", "/api/servers/crm/login", nil, &login)
	page, err := http.Get(login.URL)
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	if got := codesOf(diagnose(t, d, 0)); fmt.Sprint(got) != "[origin-unchecked]" {
		t.Errorf("after the login: got %v", got)
	}
}

func TestAServerThatHangsClientsIsNamedInOneCommand(t *testing.T) {
	t.Parallel()
	d := harness.Prepare(t, harness.Options{})
	cmd := d.Command("probe", "--listen", "127.0.0.1:0", "--misbehave", "get-stream-closes,parse-error-reply,accept-refused")
	stdout, printed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	cmd.Stdout = printed
	harness.Spawn(t, cmd)
	printed.Close()
	address, _ := bufio.NewReader(stdout).ReadString('\n')
	if got := codesOf(diagnose(t, d, 1, strings.TrimSpace(address))); fmt.Sprint(got) != "[accept-refused get-stream-closes parse-error-reply]" {
		t.Errorf("got %v", got)
	}
	if out := d.Run("probe", "report"); !strings.Contains(out.Stdout, "6 calls arrived") {
		t.Errorf("got %+v", out)
	}
}

func TestExplainHoldsAClientsLogAgainstTheLedger(t *testing.T) {
	d := serveProbe(t)
	diagnose(t, d, 0, d.URL+"/mcp/good")
	var list contract.CallList
	d.API("GET", "/api/calls", nil, &list)
	// The client logged the newest call, and later one that the gateway never got.
	var log strings.Builder
	for i, after := range []time.Duration{0, time.Minute, 2 * time.Minute} {
		stamp := list.Calls[0].ReceivedAt.Add(after).UTC().Format("2006-01-02T15:04:05.000Z")
		fmt.Fprintf(&log, "%s [info] [waybill] Message from client: method=%q id=%d params\n", stamp, []string{"tools/call", "tools/call", "ping"}[i], i)
	}
	path := filepath.Join(d.Home, "mcp.log")
	if err := os.WriteFile(path, []byte(log.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	if out := d.Run("explain", path, "--report"); !strings.Contains(out.Stdout, "(never-arrived)") || !strings.Contains(out.Stdout, "(answer-not-read)") {
		t.Errorf("got %+v", out)
	}
}
