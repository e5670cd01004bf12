package postgres

import (
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitSilence bounds the wait for sent bytes to be acknowledged. Keep-alives do not,
// so after a failover Linux would hold the node's one writer for a quarter of an hour.
func limitSilence(network, _ string, socket syscall.RawConn) error {
	if !strings.HasPrefix(network, "tcp") {
		return nil
	}
	return socket.Control(func(fd uintptr) {
		// Some sandboxes lack the option, and the connection is still of use.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(linkSilence.Milliseconds()))
	})
}
