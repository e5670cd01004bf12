package sqlite

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// A group of crowd commits or more asks for the spare, which then stays for spareTime.
	crowd     = 6
	spareTime = 100 * time.Millisecond
)

// spare belongs to the process, as the runtime's setting does.
var spare struct{ wanted, lent atomic.Bool }

// wantSpare lets one more goroutine run than there are cores. One that waits for the
// disk keeps its turn at a core, and among a crowd of writers one always does, so that
// core would stand idle. A lone writer is faster without: it has fewer threads to wake.
func wantSpare() {
	if spare.wanted.Store(true); !spare.lent.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer spare.lent.Store(false)
		cores := runtime.GOMAXPROCS(0)
		runtime.GOMAXPROCS(cores + 1)
		defer runtime.GOMAXPROCS(cores)
		for spare.wanted.Swap(false) {
			time.Sleep(spareTime)
		}
	}()
}
