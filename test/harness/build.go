// Package harness runs the real waybill binary for end-to-end tests and for the
// benchmark: it builds it, serves from a scratch folder, kills it, restarts it
// and talks to its API.
package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// T is the part of testing.TB that the harness needs. The harness reports every
// failure through Fatalf, so a test calls it from the test's own goroutine.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Patience bounds every wait. It only turns a hang into a report: no test may
// depend on its length.
const Patience = 90 * time.Second

// Eventually returns once done reports true. It is for what gives no signal, such
// as another process opening a port.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); {
		waited := time.Since(start)
		if waited > Patience {
			t.Fatalf("gave up waiting for %s", what)
		}
		// A pause in proportion to the wait is precise for short waits and cheap for long ones.
		time.Sleep(min(500*time.Microsecond+waited/20, 100*time.Millisecond))
	}
}

// Root returns the folder that holds go.mod.
func Root(t T) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, err)
	return root
}

// Binary returns the path of waybill, built from the current source. The file is
// shared between test packages, and linked again only when the source changes.
func Binary(t T) string {
	t.Helper()
	path, err := buildOnce()
	must(t, err)
	return path
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the module, which must hold the working directory: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})

var buildOnce = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, ".cache", "bin", "waybill")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	if err := errors.Join(dependOnSource(root), os.MkdirAll(filepath.Dir(binary), 0o755)); err != nil {
		return "", err
	}
	lock := flock.New(binary + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/waybill")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build waybill: %w\n%s", err, out)
	}
	return binary, nil
})

// dependOnSource lists the binary's source folders. `go test` watches what a test
// reads, so it will not reuse a cached pass after the source has changed.
func dependOnSource(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
