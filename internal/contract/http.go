package contract

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"

	"waybill/internal/fault"
	"waybill/internal/ledger"
)

// Write answers with a JSON document. It states the length, so that a client can
// tell an answer that was cut short from a short one.
func Write(w http.ResponseWriter, status int, document any) {
	body, err := json.Marshal(document, ledger.Lenient)
	if err != nil {
		Write(w, http.StatusInternalServerError, Error{fault.From(err)})
		return
	}
	body = append(body, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has left cannot be told.
}

// Secure reports whether the caller spoke https, to the daemon or to a proxy before it.
func Secure(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || r.Header.Get("Origin") == "https://"+r.Host
}
