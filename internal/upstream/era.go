package upstream

import "waybill/internal/mcpwire"

// Prefer has a private server that speaks both eras spoken to in that of revision,
// its client's. It must be called before the server is used.
func (s *Server) Prefer(revision mcpwire.Revision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.recall(); !revision.Modern() {
		known.Verdict.Revision = revision
	}
}
