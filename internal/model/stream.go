package model

import (
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
)

const (
	// maxStream bounds one response, framing included.
	maxStream = 256 << 20
	// patience is how many idle periods a model may take over something that it
	// does not stream, such as hidden thinking or one long argument.
	patience = 5
)

var errStreamTooLong = errors.New("the reply is longer than 256 MiB")

// A stream is a reply that is arriving.
type stream struct {
	blocks []*block
	// open finds a block by the provider's index.
	open  map[int]*block
	usage ledger.Usage
	// stop is set once the reply is known to be whole.
	stop ledger.Stop
	// reason is the provider's word for why it stopped.
	reason string
	ending jsontext.Value
	// closed says that nothing more will come.
	closed bool
	// shiftyIDs records a provider that gives each fragment of a call a new id.
	shiftyIDs bool

	onText func([]ledger.TextStreamed) error
	unsent []ledger.TextStreamed
	relay  *Relay
	// firstText is the only text that a relay hears of before the reply is whole.
	firstText *block
	// pending is text of one kind that has yet to join unsent.
	pending  []byte
	thinking bool

	// advanced says that content came since the watchdog last looked.
	advanced bool
	quiet    quiet
	// opening is how many idle periods the first content may take. A slow machine may
	// need longer to read the prompt than one, and would else start again for ever.
	opening int
}

// quiet says why a lack of content may be innocent.
type quiet int

const (
	notQuiet   quiet = iota
	whilePings       // the model is at work for as long as heartbeats come
	utterly          // the model is at work and the API sends no heartbeats
)

func (s *stream) start(index int, b *block) *block {
	if s.open == nil {
		s.open = map[int]*block{}
	}
	s.blocks, s.open[index], s.advanced = append(s.blocks, b), b, true
	return b
}

// write extends a block, and queues for viewers what they can read.
func (s *stream) write(b *block, text string) {
	if text == "" {
		return
	}
	b.text, s.advanced = append(b.text, text...), true
	if thinking := b.kind == ledger.PartThinking; thinking || b.kind == ledger.PartText && s.streams(b) {
		if thinking != s.thinking {
			s.gather()
		}
		s.pending, s.thinking, b.shown = append(s.pending, b.text[b.shown:]...), thinking, len(b.text)
	}
}

func (s *stream) gather() {
	if len(s.pending) > 0 {
		s.unsent = append(s.unsent, ledger.TextStreamed{Text: string(s.pending), Thinking: s.thinking})
		s.pending = s.pending[:0]
	}
}

func (s *stream) flush() error {
	s.gather()
	unsent := s.unsent
	if s.unsent = nil; len(unsent) == 0 || s.onText == nil {
		return nil
	}
	return s.onText(unsent)
}

// A watchedBody is read only when every event that has arrived is used up. That
// is the moment to pass text on, and to time how long the model keeps us waiting.
type watchedBody struct {
	io.Reader
	stream   *stream
	watchdog *time.Timer
	idle     time.Duration
	waited   time.Duration // since the last content
	size     int
	// aborted is the error of the stream's callback.
	aborted error
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.watchdog.Stop()
	if w.aborted = w.stream.flush(); w.aborted != nil {
		return 0, w.aborted
	}
	if w.size > maxStream {
		return 0, errStreamTooLong
	}
	if w.stream.advanced {
		w.stream.advanced, w.waited = false, 0
	}
	w.watchdog.Reset(w.allowance())
	began := time.Now()
	n, err := w.Reader.Read(p)
	w.waited += time.Since(began)
	w.size += n
	return n, err
}

func (w *watchedBody) allowance() time.Duration {
	switch s := w.stream; {
	case len(s.blocks) == 0:
		return time.Duration(s.opening)*w.idle - w.waited
	case s.quiet == whilePings:
		return min(w.idle, patience*w.idle-w.waited)
	case s.quiet == utterly:
		return patience*w.idle - w.waited
	default:
		return w.idle - w.waited
	}
}

func (s *stream) blockAt(index int, kind ledger.PartKind, name string) *block {
	if b := s.open[index]; b != nil {
		return b
	}
	return s.start(index, &block{kind: kind, name: name})
}
