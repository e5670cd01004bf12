package mcpwire

import (
	"io"
	"runtime/debug"
)

// huge is the size from which a message is worth a run of the collector.
const huge = 16 << 20

// ReadBody reads an HTTP body that is one message, of a length that is negative if
// unknown. One that is too large is an *OversizeError, as soon as that is known.
func ReadBody(body io.Reader, length int64) ([]byte, error) {
	if length > MaxMessage {
		return nil, &OversizeError{Size: int(length)}
	}
	if length >= 0 {
		data := make([]byte, length)
		_, err := io.ReadFull(body, data)
		return data, err
	}
	data, err := io.ReadAll(io.LimitReader(body, MaxMessage+1))
	if len(data) > MaxMessage {
		return nil, &OversizeError{Size: len(data)}
	}
	return gathered(data), err
}

// gathered returns a message that has just been joined from its pieces. If it is huge
// it frees those first: the collector saw both alive, and would let a third copy be
// made before it looked again.
func gathered(message []byte) []byte {
	if len(message) >= huge {
		debug.FreeOSMemory()
	}
	return message
}
