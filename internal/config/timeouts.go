package config

import (
	"cmp"
	"strings"
	"time"
)

// Never is a timeout that is "off". It is a century, so timers need no special case.
const Never = 100 * 365 * 24 * time.Hour

// Timeouts bound every wait. Zero, in a literal, means the default.
type Timeouts struct {
	// ModelIdle is how long a model may send no content.
	ModelIdle time.Duration
	// HandOff is how long a gateway client waits before it gets a handle in place
	// of the result. Read it through HandOffFor.
	HandOff time.Duration
	// ClientHandOff is keyed by the names that clients give, in lower case.
	ClientHandOff map[string]time.Duration
	// ServerTimeouts are for servers that set none of their own.
	ServerTimeouts
}

// ServerTimeouts bound the waits on one server.
type ServerTimeouts struct {
	// Start covers launching and the handshake. A first run may have to download.
	Start time.Duration
	// CallIdle is how long a call may go without progress, and CallTotal how long it
	// may take in all. Time spent waiting for a person counts against neither.
	CallIdle  time.Duration
	CallTotal time.Duration
}

func (t Timeouts) withDefaults() Timeouts {
	t.ModelIdle = cmp.Or(t.ModelIdle, 90*time.Second)
	t.HandOff = cmp.Or(t.HandOff, 50*time.Second) // most clients give up at 60 s
	t.ServerTimeouts = t.or(ServerTimeouts{Start: 2 * time.Minute, CallIdle: 30 * time.Minute, CallTotal: 24 * time.Hour})
	return t
}

func (t ServerTimeouts) or(u ServerTimeouts) ServerTimeouts {
	return ServerTimeouts{cmp.Or(t.Start, u.Start), cmp.Or(t.CallIdle, u.CallIdle), cmp.Or(t.CallTotal, u.CallTotal)}
}

// HandOffFor returns the hand-off time for the client with this name, or Never.
func (t Timeouts) HandOffFor(client string) time.Duration {
	return cmp.Or(t.ClientHandOff[strings.ToLower(client)], t.HandOff)
}
