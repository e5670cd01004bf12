//go:build live

// Package live_test takes turns through a real model, over each of the three APIs.
// WAYBILL_LIVE_URL is the address, without /v1, of a llama-server whose model can call
// tools and whose context holds at most 8,192 tokens. See docs/proof.md.
package live_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"waybill/internal/config"
	"waybill/internal/ledger"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

type object = harness.Object

const (
	callPrompt = "Use the crm__write tool to write a record."
	longPrompt = "Tell me a long story about a crate."
)

// eachAPI runs a test on a daemon that has no servers.
func eachAPI(t *testing.T, test func(*testing.T, *harness.Daemon)) {
	eachProvider(t, func(t *testing.T, settings object) { test(t, harness.Serve(t, harness.Options{Config: settings})) })
}

// eachAPIWithATool gives the daemon a server that offers one tool, which writes.
func eachAPIWithATool(t *testing.T, test func(*testing.T, *harness.Daemon, *testserver.Server)) {
	eachProvider(t, func(t *testing.T, settings object) {
		crm := testserver.New(t, testserver.Options{})
		entry := crm.JSON()
		entry["approval"], entry["enabledTools"] = "allow", []string{"write"}
		settings["mcpServers"] = object{"crm": entry}
		test(t, harness.Serve(t, harness.Options{Config: settings}), crm)
	})
}

func eachProvider(t *testing.T, test func(t *testing.T, settings object)) {
	address := os.Getenv("WAYBILL_LIVE_URL")
	if address == "" {
		t.Fatal("set WAYBILL_LIVE_URL to the address of a llama-server")
	}
	for _, api := range []config.API{config.Chat, config.Messages, config.Responses} {
		provider := object{"api": api, "baseUrl": address + "/v1", "maxTokens": 48, "params": object{"temperature": 0}}
		if api == config.Messages {
			provider["baseUrl"] = address
		}
		t.Run(string(api), func(t *testing.T) { test(t, object{"model": "local/model", "providers": object{"local": provider}}) })
	}
}

// answered waits for the end of a turn, which must have given some text.
func answered(t *testing.T, c *harness.Conversation) {
	t.Helper()
	answer := c.Await(ledger.StatusIdle).Answer()
	if t.Logf("the model said %q", answer); answer == "" {
		t.Fatal("the answer is empty")
	}
}

// ranOnRecord requires that the ledger and the server's own log agree on some writes.
func ranOnRecord(t *testing.T, calls []ledger.Call, crm *testserver.Server) {
	t.Helper()
	calls = slices.DeleteFunc(calls, func(call ledger.Call) bool { return call.Server != "crm" || call.State != ledger.Answered })
	if ran := len(crm.Log(testserver.Received, "write")); ran == 0 || ran != len(calls) {
		t.Fatalf("the server ran %d calls, and %d are on record", ran, len(calls))
	}
}

func TestAToolIsCalledAndTheConversationGoesOn(t *testing.T) {
	eachAPIWithATool(t, func(t *testing.T, d *harness.Daemon, crm *testserver.Server) {
		c := d.Ask(callPrompt)
		answered(t, c)
		c.Send("Thank you. What is the capital of France?")
		answered(t, c)
		ranOnRecord(t, c.Calls(), crm)
	})
}

func TestAnAnswerCanBeStoppedHalfWay(t *testing.T) {
	eachAPI(t, func(t *testing.T, d *harness.Daemon) {
		c := d.Ask(longPrompt)
		c.View(0).Until(&ledger.TextStreamed{})
		c.Stop()
		answered(t, c)
		if events := c.Events(); slices.ContainsFunc(events, func(e ledger.Event) bool { return e.Body.Type() == "step_finished" }) {
			t.Fatal("the reply was finished")
		}
		c.Send("Never mind. What is the capital of France?")
		answered(t, c)
	})
}

func TestATurnOutlivesTheDaemon(t *testing.T) {
	eachAPI(t, func(t *testing.T, d *harness.Daemon) {
		c := d.Ask(longPrompt)
		c.View(0).Until(&ledger.TextStreamed{})
		d.Crash()
		answered(t, c)
		c.View(0).Until(&ledger.StepSuperseded{})
	})
}

func TestAMessageTooLongForTheContextFailsInTheServersWords(t *testing.T) {
	eachAPI(t, func(t *testing.T, d *harness.Daemon) {
		f := d.Ask(strings.Repeat("word ", 10_000)).Await(ledger.StatusFailed).Fault
		if f.Code != "context-full" || !strings.Contains(f.Evidence, "context size") {
			t.Fatal(f.Report())
		}
	})
}

func TestAFileThatTheModelCannotReadFailsNoTurn(t *testing.T) {
	eachAPI(t, func(t *testing.T, d *harness.Daemon) {
		for name, data := range map[string]string{"a.pdf": "%PDF-1.7", "a.gif": "GIF89a\x01\x00\x01\x00\x00\x00\x00"} {
			c := d.NewConversation()
			d.API(http.MethodPost, c.Path()+"/messages", object{"text": "Say hello.", "attachments": []ledger.Attachment{{Name: name, Data: []byte(data)}}}, nil)
			answered(t, c)
		}
	})
}

// The caller's own tool has a pattern of which llama.cpp can make no grammar.
func TestTheConnectorRunsAToolBesideOneWithAnAwkwardSchema(t *testing.T) {
	eachAPIWithATool(t, func(t *testing.T, d *harness.Daemon, crm *testserver.Server) {
		awkward := object{"type": "object", "properties": object{"word": object{"type": "string", "pattern": "[a-z]+"}}}
		var response struct {
			Content []struct {
				Type string `json:"type"`
			} `json:"content"`
		}
		d.API(http.MethodPost, "/v1/messages", object{
			"model": "local/model", "max_tokens": 48, "messages": []object{{"role": "user", "content": callPrompt}},
			"mcp_servers": []object{{"type": "url", "name": "crm", "url": d.URL + "/mcp/crm"}},
			"tools":       []object{{"type": "mcp_toolset", "mcp_server_name": "crm"}, {"name": "spell", "input_schema": awkward}},
		}, &response)
		var kinds []string
		for _, block := range response.Content {
			kinds = append(kinds, block.Type)
		}
		if ran := len(crm.Log(testserver.Received, "write")); ran == 0 || ran != strings.Count(strings.Join(kinds, " "), "mcp_tool_result") {
			t.Fatalf("the server ran %d calls, and the response has %v", ran, kinds)
		}
	})
}
