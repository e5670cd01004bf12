package e2e_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"waybill/internal/ledger"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func TestSecondDaemonOnAFolderIsRefusedAndNamesTheFirst(t *testing.T) {
	w := newWorld(t, obey).start()
	c := w.Ask(`crm__write {"hold":"after"}`)
	w.crm.Await(testserver.Received, "write", 1)

	second := w.Run("serve", "--config", w.ConfigFile, "--data", w.Data, "--listen", harness.FreeAddress(t))
	equal(t, "the exit code", second.Code, 1)
	contains(t, "the refusal", second.Stderr, "data-folder-locked", strconv.Itoa(w.PID()))

	w.crm.Release("after")
	equal(t, "the first daemon's answer", c.Await(ledger.StatusIdle).Answer(), "ok")
}

func TestEveryDoorNeedsTheTokenAndRefusesForeignPages(t *testing.T) {
	w := newWorld(t, obey).start()
	for _, path := range []string{"/api/conversations", "/mcp", "/mcp/crm", "/v1/messages"} {
		for name, tamper := range map[string]struct {
			change func(*http.Request)
			want   int
		}{
			"no token":       {func(r *http.Request) { r.Header.Del("Authorization") }, http.StatusUnauthorized},
			"a wrong token":  {func(r *http.Request) { r.Header.Set("Authorization", "Bearer x"+w.Token) }, http.StatusUnauthorized},
			"another origin": {func(r *http.Request) { r.Header.Set("Origin", "https://pages.example") }, http.StatusForbidden},
			"another host":   {func(r *http.Request) { r.Host = "rebound.example" }, http.StatusForbidden},
		} {
			request := w.NewRequest(http.MethodPost, path, object{})
			tamper.change(request)
			equal(t, path+" with "+name, w.Do(request).Status, tamper.want)
		}
	}
}

func TestServerGetsItsOwnVariablesAndNoneOfTheDaemonsKeys(t *testing.T) {
	w := newWorld(t, obey)
	w.options.Env = append(w.options.Env, "CRM_PASSWORD=given-to-it", "BANK_PASSWORD=kept-from-it")
	w.entry("crm")["env"].(map[string]string)["PASSWORD"] = "${CRM_PASSWORD}"
	environment := w.start().answer("crm__env {}")
	contains(t, "the server's environment", environment, "PASSWORD=given-to-it", "PATH=", "HOME="+w.Home)
	for _, secret := range []string{modelKey, w.Token, "kept-from-it"} {
		equal(t, "whether the server or the log has "+secret, strings.Contains(environment+w.Log(), secret), false)
	}
}

func TestConfigChangesApplyWithoutDisturbingWhatRuns(t *testing.T) {
	w := newWorld(t, obey).start()
	c := w.Ask(`crm__write {"hold":"reloaded"}`)
	w.crm.Await(testserver.Received, "write", 1)

	mail := w.addServer("mail", testserver.Options{})
	w.entry("crm")["approval"] = object{"*": "allow", "count": "deny"}
	w.Configure(w.with("model", models["Responses"]).config)
	harness.Eventually(t, "the new config", func() bool { return w.status().Model == models["Responses"] })
	contains(t, "the answer", w.answer("mail__write {}\ncrm__count {}"), "ok\n", "denied")
	ran(t, mail, "write", 1)
	ran(t, w.crm, "count", 0)

	w.Configure("{\n  \"model\": oops\n}")
	harness.Eventually(t, "the mistake to be reported", func() bool { return len(w.status().Problems) > 0 })
	contains(t, "the problem", w.status().Problems[0].Message, "config.json:2:")
	equal(t, "the answer under the last good config", w.answer("mail__read {}"), "ok")

	w.rewrites = true // The held conversation goes on with another provider.
	w.crm.Release("reloaded")
	equal(t, "the held call's answer", c.Await(ledger.StatusIdle).Answer(), "ok")
}

func TestBrokenServerSpoilsOnlyItselfAndBothUserAndModelAreTold(t *testing.T) {
	w := newWorld(t, obey)
	w.servers["missing"] = object{"command": "no-such-program-anywhere"}
	w.servers["misspelt"] = object{"command": "true", "approvl": "deny"}
	snapshot := w.start().Ask("Hello.").Await(ledger.StatusIdle)
	equal(t, "notices", len(snapshot.Notices), 2)
	contains(t, "what the model was told", snapshot.Answer(), snapshot.Notices[1].Fault.Message)
	contains(t, "the notices", snapshot.Notices[0].Fault.Report()+snapshot.Notices[1].Fault.Report(), "no-such-program-anywhere", "approvl")
	equal(t, "the exit code of a call", w.Run("call", "crm", "read").Code, 0)
}
