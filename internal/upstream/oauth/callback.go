package oauth

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"waybill/internal/fault"
)

// CallbackPath is where the daemon serves Callback.
const CallbackPath = "/oauth/callback"

// Callback serves the page to which an authorization server sends the browser back.
// It needs no token: the state in the query proves which login the browser belongs to.
func Callback(accounts func() []*Account) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, a := range accounts() {
			if l := a.Latest(); l != nil && l.take(r.URL.Query()) {
				a.report(w, l.Wait(r.Context()))
				return
			}
		}
		page(w, http.StatusBadRequest, "Waybill is not waiting for this login. Start it again from the app, or with waybill login.")
	}
}

func (a *Account) report(w http.ResponseWriter, err error) {
	if err != nil {
		page(w, http.StatusBadGateway, fault.From(err).Report())
		return
	}
	page(w, http.StatusOK, fmt.Sprintf("Waybill is logged in to %s. You can close this tab.", a.server))
}

// page answers in plain text, so nothing that a server said can become markup.
func page(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	http.Error(w, text, status)
}

// presetRedirect is the address that other clients register for a callback port.
func presetRedirect(port int) string { return fmt.Sprintf("http://localhost:%d/callback", port) }

// listen serves the callback on the port that a preset client was registered with, if any.
func (a *Account) listen() (stop func(), err error) {
	if a.options.CallbackPort == 0 {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", a.options.CallbackPort))
	if err != nil {
		return nil, fault.New(fault.User, FaultLoginFailed, "the callback port of server %q is taken", a.server).WithEvidence("%v", err).
			WithRemedy(`end the program that holds it, or register the client with another "callbackPort"`)
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: Callback(func() []*Account { return []*Account{a} })}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }()
	return func() { listener.Close() }, nil // the page under way is still delivered
}
