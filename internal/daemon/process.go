package daemon

import (
	"os"
	"runtime/debug"
)

// ballast makes the heap count as larger than it is. Nothing touches these bytes,
// so they take no memory themselves.
var ballast []byte //nolint:unused // Being there is its use.

// TuneProcess is for a process that is nothing but a daemon. Its live heap is mostly
// so small that the collector would run every few hundred calls, and now and then
// holds payloads too large to double. So the heap may grow by 6 MiB, plus half.
func TuneProcess() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
		ballast = make([]byte, 12<<20)
	}
	unmapStartup()
	go trim()
}
