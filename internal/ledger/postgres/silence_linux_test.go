package postgres

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAConnectionGivesUpOnAMachineThatHasFallenSilent(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	config, err := parseURL("postgres://" + listener.Addr().String())
	must(t, err)
	conn, err := config.DialFunc(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	defer conn.Close()
	socket, err := conn.(*net.TCPConn).SyscallConn()
	must(t, err)
	must(t, socket.Control(func(fd uintptr) {
		if limit, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT); int64(limit) != linkSilence.Milliseconds() {
			t.Errorf("the socket waits %d ms: %v", limit, err)
		}
	}))
}
