package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/testserver"
)

const serverToken = "tok9f8e7d6c5b4a39281706f5e4d3c2b1a0"

// A tokenPlace is where a remote server wants its token.
type tokenPlace struct {
	entry   func(url string) object
	present func(*http.Request) bool
}

var tokenPlaces = map[string]tokenPlace{
	"header": {
		func(url string) object {
			return object{"url": url, "headers": object{"Authorization": "Bearer " + serverToken}}
		},
		func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+serverToken },
	},
	"path": {
		func(url string) object { return object{"url": url + "/" + serverToken} },
		func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, serverToken) },
	},
	"query": {
		func(url string) object { return object{"url": url + "?token=" + serverToken} },
		func(r *http.Request) bool { return r.URL.Query().Get("token") == serverToken },
	},
	"absent": {
		func(url string) object { return object{"url": url} },
		func(*http.Request) bool { return true },
	},
}

func (p tokenPlace) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.present(r) {
			http.Error(w, "no token", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestRemoteToolThatIsListedIsCalledAfterOneApproval(t *testing.T) {
	w := newWorld(t, obey)
	remotes := map[string]*testserver.Server{}
	for _, sessions := range []string{"modern", "stateful", "stateless"} {
		for _, replies := range []string{"json", "sse"} {
			for where, place := range tokenPlaces {
				name := sessions + "-" + replies + "-" + where
				remotes[name] = testserver.New(t, testserver.Options{Legacy: sessions != "modern", Fillers: 76, PageSize: 50})
				listener := remotes[name].Listen(testserver.HTTPOptions{Stateless: sessions != "stateful", JSON: replies == "json", Wrap: place.guard})
				w.servers[name] = place.entry(listener.URL)
			}
		}
	}
	w.start()
	const arguments = `{"text":"<b>\"quoted\"</b> & a\nnew line","nested":{"empty":{},"list":[]},"id":9007199254740993}`
	for name, server := range remotes {
		var c contract.Created
		w.API(http.MethodPost, "/api/conversations", object{"servers": []string{name}}, &c)
		conversation := w.Conversation(c.ID)
		conversation.Send(name + "__write " + arguments)
		call := conversation.AwaitCall(ledger.AwaitingApproval)
		ran(t, server, "write", 0)
		w.Decide(call.ID, true)
		w.Decide(call.ID, true)
		server.Await(testserver.Finished, "write", 1)
		equal(t, name+"'s answer", conversation.Await(ledger.StatusIdle).Answer(), "ok")
		ran(t, server, "write", 1)
		equal(t, name+"'s arguments", string(server.Log(testserver.Received, "write")[0].Arguments), arguments)
	}
}

func TestCallThatNeverLeftIsNotBlamedOnTheServerAndShowsNoToken(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"header", "path", "query"} {
		t.Run(where, func(t *testing.T) {
			w := newWorld(t, obey)
			listener := w.crm.Listen(testserver.HTTPOptions{})
			w.servers["crm"] = tokenPlaces[where].entry(listener.URL)
			c := w.start().Ask("crm__write {}")
			call := c.AwaitCall(ledger.AwaitingApproval)
			w.Kill()
			listener.Close()
			w.Start()
			w.Decide(call.ID, true)

			contains(t, "what the model was told", c.Await(ledger.StatusIdle).Answer(), "never run", "party: network")
			call = statesAre(t, c, ledger.Failed)[0]
			blames(t, call.Fault, fault.Network, "connect-failed")
			equal(t, "times sent", call.Sends, 0)
			shown := spell(t, c.Events()) + w.Log() + w.Run("servers").Stdout + w.Run("calls", "show", call.ID).Stdout
			contains(t, "what is shown", shown, strings.TrimSuffix(strings.TrimPrefix(listener.URL, "http://"), "/mcp"))
			equal(t, "whether it holds the token", strings.Contains(shown, serverToken), false)
		})
	}
}

func TestWriteWhoseConnectionBreaksIsUnknownAndNotRepeated(t *testing.T) {
	w := newWorld(t, obey)
	listener := w.crm.Listen(testserver.HTTPOptions{})
	w.servers["crm"] = object{"url": listener.URL, "approval": "allow"}
	c := w.start().Ask("crm__write {\"hold\":\"cut\"}\ncrm__read {\"hold\":\"cut\"}")
	w.crm.Await(testserver.Received, "", 2)
	listener.Cut()
	w.crm.Release("cut")
	contains(t, "what the model was told", c.Await(ledger.StatusIdle).Answer(), "may have run", "\nok")
	equal(t, "the party", statesAre(t, c, ledger.Unknown, ledger.Answered)[0].Fault.Party, fault.Network)
	ran(t, w.crm, "write", 1)
}
