package journal

import (
	"os"
	"syscall"
)

// syncData leaves out the file's timestamps, whose update is often what an fsync
// waits for.
func syncData(file *os.File) error {
	for {
		if err := syscall.Fdatasync(int(file.Fd())); err != syscall.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
