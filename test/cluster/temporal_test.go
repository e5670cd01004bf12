//go:build cluster

package cluster

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"waybill/internal/ledger"
)

// hostedTemporal puts TLS and a check of an API key in front of the rig's Temporal. It
// returns the variables that lead there, but for the key.
func (r *rig) hostedTemporal(key string) (env []string) {
	proxy, plain := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.temporal}), new(http.Protocols)
	plain.SetUnencryptedHTTP2(true)
	proxy.Transport, proxy.ErrorLog = &http.Transport{Protocols: plain}, log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+key {
			proxy.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	r.t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	return []string{"TEMPORAL_ADDRESS=" + front.Listener.Addr().String(), "TEMPORAL_TLS_SERVER_CA_CERT_DATA=" + string(authority)}
}

func temporalMayNeedTLSAndAKey(s *shop) {
	env := append(s.hostedTemporal("right-secret"), "TEMPORAL_API_KEY=right-secret", "WAYBILL_DATABASE="+s.databaseURL(s.newSchema()))
	for _, mistake := range []string{"TEMPORAL_API_KEY=wrong-secret", "TEMPORAL_NAMESPACE=nobodys"} {
		out := s.ownNode(append(env, mistake)...).Run("serve", "--listen", "127.0.0.1:0")
		if out.Code != 1 || !strings.Contains(out.Stderr, "temporal-unusable") || strings.Contains(out.Stderr, "-secret") {
			s.t.Errorf("with %s a node exits with %d: %s", mistake, out.Code, out.Stderr)
		}
	}
	node := s.ownNode(env...)
	node.Start()
	defer node.Stop()
	if answer := node.Ask("read {}").Await(ledger.StatusIdle).Answer(); answer != "ok" {
		s.t.Errorf("the answer is %q", answer)
	}
}
