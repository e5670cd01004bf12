package daemon

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapStartup lets go of the program's own pages, so that only those which it goes
// on using come back. Initialising the libraries touches tens of MiB of the file,
// most of it never again. The pages stay in the system's cache.
func unmapStartup() {
	program, _ := os.Executable()
	smaps, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var readOnly bool
	for line := range strings.Lines(string(smaps)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnly = err == nil && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+program+"\n")
		// A mapping that a loader or a debugger has written to cannot be read again from the file.
		case readOnly && fields[0] == "Anonymous:" && fields[1] == "0":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED) // It is only advice.
		}
	}
}
