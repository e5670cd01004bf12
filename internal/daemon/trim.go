package daemon

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A daemon is at rest if it allocates less than restingBytes within restingTime.
	restingTime  = 2 * time.Second
	restingBytes = 1 << 20
	// leanHeap is more than small calls ever take, with the ballast.
	leanHeap = 40 << 20
)

// trim gives memory back to the system when the daemon comes to rest after large work.
// The collector runs only as the heap grows, and would leave it for minutes. What is
// still in use then may be let go of later, so trim looks again at doubling intervals.
func trim() {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	var allocated, rests uint64
	spared := uint64(0) // What starting up left behind always goes.
	for range time.Tick(restingTime) {
		metrics.Read(samples)
		total, heap := samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()
		if rests++; total-allocated > restingBytes {
			rests = 0
		} else if rests&(rests-1) == 0 && heap > spared {
			debug.FreeOSMemory()
			spared = leanHeap
		}
		allocated = total
	}
}
