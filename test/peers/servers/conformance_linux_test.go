//go:build peers

package servers

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"waybill/test/peers"
)

const isolatedVariable = "WAYBILL_TEST_ISOLATED"

// TestMain lets this binary stand in for two other programs: the client that the
// conformance suite runs, and the launcher that brings up the suite's network.
func TestMain(m *testing.M) {
	var err error
	switch scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO"); {
	case scenario != "":
		err = drive(scenario, os.Args[len(os.Args)-1])
	case os.Getenv(isolatedVariable) != "":
		if err = raiseLoopback(); err == nil {
			err = syscall.Exec(os.Args[1], os.Args[1:], os.Environ())
		}
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}

// isolated runs a program in a network that has only loopback.
func isolated(t *testing.T, self string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{isolatedVariable + "=1", "PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "NO_COLOR=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd
}

func TestTheClientPassesEveryScoredConformanceScenario(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for revision, scored := range map[string]int{"2025-11-25": 18, "2026-07-28": 32} {
		t.Run(revision, func(t *testing.T) {
			// The suite's mock servers listen on every interface.
			out, err := isolated(t, self, peers.Bin(t, "conformance"), "client", "--command", self, "--requirements", revision, "--timeout", "90000").CombinedOutput()
			summary, unscored, _ := strings.Cut(string(out), "Not scored for")
			if passed := strings.Count(summary, "\n✓ ") - strings.Count(unscored, "✓ "); err != nil || passed != scored {
				t.Errorf("%d of %d passed (%v):\n%s", passed, scored, err, out)
			}
		})
	}
}
