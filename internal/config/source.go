package config

import "sync/atomic"

// A Source holds the settings that are in force. It is safe for concurrent use.
type Source struct {
	state atomic.Pointer[state]
}

type state struct {
	config   *Config
	replaced chan struct{}
}

// Static returns a source with no file behind it. Defaults fill what c leaves out,
// and nothing is taken from the environment.
func Static(c Config) *Source {
	s := new(Source)
	s.Replace(c)
	return s
}

// Current returns the settings in force. It is cheap enough to call for each request.
func (s *Source) Current() *Config { return s.state.Load().config }

// Watch returns the settings in force, and a channel that is closed once they no
// longer are.
func (s *Source) Watch() (*Config, <-chan struct{}) {
	now := s.state.Load()
	return now.config, now.replaced
}

// Replace puts c in force, with defaults for what it leaves out.
func (s *Source) Replace(c Config) {
	if old := s.state.Swap(&state{c.withDefaults(), make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}
