package testserver

// Close takes the server off the network: from then on, connections are refused.
func (l *Listener) Close() {
	l.web.Listener.Close()
	l.Cut()
}
