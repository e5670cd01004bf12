package daemon

import (
	"os"
	"runtime"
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
	// A goroutine that waits for the disk keeps its turn at a core, and under a load of
	// writes one always does. Without a spare, that core would stand idle.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	unmapStartup()
	go trim()
}
