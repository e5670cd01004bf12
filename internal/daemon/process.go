package daemon

// ballast makes the heap count as larger than it is. Waybill's live heap is so
// small that the collector would run every few hundred calls. Nothing touches these
// bytes, so they take no memory themselves.
var ballast []byte //nolint:unused // Being there is its use.

// TuneProcess is for a process that is nothing but a daemon.
func TuneProcess() {
	ballast = make([]byte, 8<<20)
	unmapStartup()
}
