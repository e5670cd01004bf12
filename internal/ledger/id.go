package ledger

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"strings"
	"sync/atomic"
	"time"
)

const (
	conversationPrefix = "conv_"
	callPrefix         = "call_"
)

// idEncoding is Crockford's alphabet, which sorts as the bytes do.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

var lastMicros atomic.Int64

// NewConversationID returns a fresh id for a conversation.
func NewConversationID() string { return newID(conversationPrefix) }

// ConversationIDFor returns the same id for a conversation whenever it is given the
// same seed, so that of several writers only one can create it.
func ConversationIDFor(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return conversationPrefix + idEncoding.EncodeToString(sum[:15])
}

// NewCallID returns a fresh id for a call. Ids sort by the time they were made.
func NewCallID() string { return newID(callPrefix) }

// IsConversationID reports whether stream is a conversation rather than a call.
func IsConversationID(stream string) bool { return strings.HasPrefix(stream, conversationPrefix) }

// FirstCallID returns an id that sorts before that of every call made from t on.
func FirstCallID(t time.Time) string { return formatID(callPrefix, t.UnixMicro(), [8]byte{}) }

func newID(prefix string) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	for {
		last := lastMicros.Load()
		if micros := max(time.Now().UnixMicro(), last+1); lastMicros.CompareAndSwap(last, micros) {
			return formatID(prefix, micros, random)
		}
	}
}

// formatID joins 56 bits of time and 64 of chance.
func formatID(prefix string, micros int64, random [8]byte) string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(micros))
	copy(raw[8:], random[:])
	return string(idEncoding.AppendEncode(append(make([]byte, 0, 32), prefix...), raw[1:]))
}
