package upstream

import "waybill/internal/mcpwire"

// Notify passes a client's notification on. It starts no server: one that is not
// running has nothing to bring up to date.
func (s *Server) Notify(method string, params mcpwire.Object) {
	if conn := s.conn.Load(); conn != nil {
		conn.Notify(method, params)
	}
}
