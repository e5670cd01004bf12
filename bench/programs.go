package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"waybill/test/harness"
)

// stdioServer is the config entry, as most programs spell it, that runs this
// program as the MCP server.
func stdioServer(s *scope) harness.Object {
	return harness.Object{"command": self(s), "args": []string{"server"}}
}

func self(s *scope) string {
	path, err := os.Executable()
	s.must(err)
	return path
}

// serveWaybill runs a daemon with default settings. If profile names a file, the
// daemon writes a CPU profile of its whole life there.
func serveWaybill(s *scope, options harness.Options, profile string) *harness.Daemon {
	if profile != "" {
		options.Args = []string{"--cpuprofile", absolute(s, profile)}
	}
	return harness.Serve(s, options)
}

// spawnPeer runs another program in a scratch home folder, with none of the
// user's keys. $SERVER is the command line of the MCP server.
func spawnPeer(s *scope, env []string, command ...string) *harness.Process {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = s.TempDir()
	cmd.Env = append(append(harness.Environ(cmd.Dir), "SERVER="+self(s)+" server"), env...)
	return harness.Spawn(s, cmd)
}

// shell runs a command line so that the process which is measured is the command's own.
func shell(line string) []string { return []string{"sh", "-c", "exec " + line} }

// splitPeer takes apart the NAME=VALUE of a --peer flag.
func splitPeer(s *scope, flag string) (name, value string) {
	name, value, ok := strings.Cut(flag, "=")
	if !ok {
		s.Fatalf("--peer %q has no name: write NAME=%s", flag, flag)
	}
	return name, value
}

// nodePeer is the path of a file in bench/peers, whose packages must be installed.
func nodePeer(s *scope, file string) string {
	dir := filepath.Join(harness.Root(s), "bench", "peers")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		s.Fatalf("the peers from npm are not installed: run `npm ci --prefix bench/peers`")
	}
	return filepath.Join(dir, file)
}

func writeJSON(s *scope, value any) string {
	path := filepath.Join(s.TempDir(), "config.json")
	data, err := json.Marshal(value)
	s.must(err)
	s.must(os.WriteFile(path, data, 0o600))
	return path
}

func absolute(s *scope, path string) string {
	path, err := filepath.Abs(path)
	s.must(err)
	return path
}
