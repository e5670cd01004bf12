package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A usage is what the daemon holds at one moment.
type usage [4]int

var usageNames = [...]string{"MiB resident", "goroutines", "descriptors", "children"}

func (w *world) usage() usage {
	w.t.Helper()
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", w.PID()))
	equal(w.t, "the error in listing descriptors", err, nil)
	metrics := string(w.Do(w.NewRequest(http.MethodGet, "/metrics", nil)).Body)
	return usage{w.memory("VmRSS"), w.numberAfter(metrics, "\ngo_goroutines "), len(descriptors), w.children()}
}

// memory returns a line of the daemon's status, in MiB.
func (w *world) memory(name string) int {
	w.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID()))
	equal(w.t, "the error in reading the daemon's status", err, nil)
	return w.numberAfter(string(status), name+":") >> 10
}

func (w *world) numberAfter(text, mark string) int {
	w.t.Helper()
	contains(w.t, "the text", text, mark)
	_, rest, _ := strings.Cut(text, mark)
	number, err := strconv.Atoi(strings.Fields(rest)[0])
	equal(w.t, "the error in reading "+mark, err, nil)
	return number
}

// children counts zombies too.
func (w *world) children() (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", w.PID())) {
			n++
		}
	}
	return n
}
