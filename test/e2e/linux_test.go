//go:build linux

package e2e_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"waybill/internal/ledger"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func TestDataFolderIsPrivate(t *testing.T) {
	w := newWorld(t, obey).start()
	equal(t, "the answer", w.answer("crm__write {}"), "ok")
	w.Kill()
	// Without a token in its environment, the daemon makes one and keeps it there too.
	serve := w.Command("serve", "--config", w.ConfigFile, "--data", w.Data, "--listen", harness.FreeAddress(t))
	serve.Env = slices.DeleteFunc(serve.Env, func(pair string) bool { return strings.HasPrefix(pair, "WAYBILL_") })
	second := harness.Spawn(t, serve)
	harness.Eventually(t, "the daemon to listen", func() bool { return strings.Contains(second.Log(), "http://") })
	second.Kill()

	var names []string
	err := filepath.Walk(w.Data, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		names = append(names, filepath.Base(path))
		return err
	})
	equal(t, "the error", err, nil)
	contains(t, "the folder", strings.Join(names, " "), "token", ".db")
}

func TestNoServerProcessOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*world){"killed": func(w *world) { w.Kill() }, "interrupted": func(w *world) { w.Stop() }} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, obey).start()
			stubborn, err := strconv.Atoi(w.answer("crm__spawn {}"))
			equal(t, "the error", err, nil)
			server := w.crm.Log(testserver.Received, "spawn")[0].PID
			equal(t, "whether both run", running(server) && running(stubborn), true)
			end(w)
			// This wait is shorter than the life that the stubborn child allows itself.
			harness.Eventually(t, "the server and its child to end", func() bool { return !running(server) && !running(stubborn) })
		})
	}
}

// running takes a zombie for ended, since a container may have nothing to reap it.
func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestFullDiskRefusesNewWorkAndDamagesNothing(t *testing.T) {
	w := newWorld(t, obey)
	disk := smallDisk(t, 32)
	w.options.Data = filepath.Join(disk, "data")
	earlier := w.start().Ask("Before.")
	earlier.Await(ledger.StatusIdle)
	c := w.Ask(`crm__write {"hold":"full","size":300000}`)
	w.crm.Await(testserver.Received, "write", 1)

	filler := fill(t, disk)
	accepted := 0
	// Space that the ledger has already set aside may take a few messages.
	for text := strings.Repeat("many words ", 1000); ; accepted++ {
		response := w.Do(w.NewRequest(http.MethodPost, c.Path()+"/messages", object{"text": text}))
		if response.Status != http.StatusAccepted {
			equal(t, "the status", response.Status, http.StatusInsufficientStorage)
			contains(t, "the refusal", string(response.Body), ledger.CodeDiskFull, w.Data)
			break
		}
		w.API(http.MethodGet, "/api/calls", nil, nil) // Reading an index makes the ledger write to its database now.
	}
	equal(t, "what can still be read", earlier.Read().Answer(), "You said: Before.")
	harness.Eventually(t, "the daemon to say that it is not ready", func() bool { return w.check("/readyz").Status == http.StatusServiceUnavailable })
	contains(t, "a backup to another disk", w.succeeds(w.Data, "backup", "full.backup"), "2 conversations")
	w.crm.Release("full")
	c.View(0).Until(&ledger.CallAnswered{})
	statesAre(t, c, ledger.Answered)

	equal(t, "the error", os.Remove(filler), nil)
	equal(t, "messages", len(c.Await(ledger.StatusIdle).Messages), 3+accepted)
	equal(t, "the answer once there is room", w.answer("After."), "You said: After.")
	harness.Eventually(t, "the daemon to be ready again", func() bool { return w.check("/readyz").Status == http.StatusOK })
	before := spell(t, c.Events())
	w.Crash()
	equal(t, "whether the record is the same after a restart", spell(t, c.Events()) == before, true)
	ran(t, w.crm, "write", 1)
}

func smallDisk(t *testing.T, mib int) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mib)); err != nil {
		t.Skipf("this test mounts a small disk, which takes root: %v", err)
	}
	t.Cleanup(func() { equal(t, "the error from unmounting", syscall.Unmount(dir, syscall.MNT_DETACH), nil) })
	return dir
}

// fill takes all the free space with one file, and returns its path.
func fill(t *testing.T, dir string) string {
	file, err := os.Create(filepath.Join(dir, "filler"))
	equal(t, "the error", err, nil)
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	return file.Name()
}
