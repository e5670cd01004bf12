//go:build peers

package gateway_test

import (
	"os/exec"
	"strings"
	"testing"

	"waybill/internal/testserver"
	"waybill/test/harness"
	"waybill/test/peers"
)

func TestTheTypeScriptSDKGetsRootsSamplingTasksAndTheOlderTransport(t *testing.T) {
	t.Parallel()
	d := harness.Serve(t, harness.Options{Config: harness.Object{"mcpServers": harness.Object{
		"files":      harness.Object{"command": peers.Bin(t, "mcp-server-filesystem"), "shared": false},
		"everything": harness.Object{"command": peers.Bin(t, "mcp-server-everything")},
		"s":          testserver.New(t, testserver.Options{}).JSON(),
	}}})
	out, err := exec.Command("node", peers.Path(t, "gateway/clients/features.mjs"), d.URL+"/token/"+d.Token+"/mcp", t.TempDir(), t.TempDir()).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "all passed") {
		t.Errorf("%v\n%s", err, out)
	}
}
