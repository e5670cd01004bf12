package main

import (
	"strings"
	"time"

	"waybill/internal/ledger"
	"waybill/test/harness"
)

const (
	modelName = "claude-sonnet-5-6"
	prompt    = "Call the tool until you are done."
	fakeKey   = "not-a-real-key"
)

// An agent is a program that runs a turn against a model and the benchmark's server.
type agent struct {
	name string
	// start begins a turn in a new process. finish waits for the end and returns
	// text that must hold the model's answer.
	start func(s *scope, modelURL string) (p pids, finish func() string)

	rates, peak map[turn]samples
}

func modelEnv(url string) []string {
	return []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + fakeKey}
}

// waybillAgent runs turns with a viewer attached. For each event that is committed
// while it watches, it adds to delays the milliseconds until the viewer had it.
func waybillAgent(profile string, delays *samples) *agent {
	return &agent{name: "Waybill", start: func(s *scope, modelURL string) (pids, func() string) {
		server := stdioServer(s)
		server["approval"] = "allow"
		config := harness.Object{"model": "anthropic/" + modelName, "mcpServers": harness.Object{"bench": server}}
		d := serveWaybill(s, harness.Options{Config: config, Env: modelEnv(modelURL)}, profile)
		c := d.NewConversation()
		viewer := c.View(1)
		c.Send(prompt)
		return pids{d.PID()}, func() string {
			for {
				event, err := viewer.Next()
				s.must(err)
				*delays = append(*delays, milliseconds(time.Since(event.At)))
				if _, ended := event.Body.(*ledger.TurnEnded); ended {
					return c.Await(ledger.StatusIdle).Answer()
				}
			}
		}
	}}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// commandAgent is a program that runs one turn, prints the answer and exits.
func commandAgent(name string, command func(s *scope, modelURL string) []string) *agent {
	return &agent{name: name, start: func(s *scope, modelURL string) (pids, func() string) {
		process := spawnPeer(s, append(modelEnv(modelURL), "MODEL="+modelName, "PROMPT="+prompt), command(s, modelURL)...)
		return pids{process.PID()}, func() string {
			if code := process.Wait(); code != 0 {
				s.Fatalf("%s exited with code %d", name, code)
			}
			return strings.TrimSpace(process.Log())
		}
	}}
}

func aiSDKAgent() *agent {
	return commandAgent("Vercel AI SDK", func(s *scope, _ string) []string {
		return []string{"node", nodePeer(s, "ai-sdk-loop.js"), self(s), "server"}
	})
}

// kitAgent runs mark3labs/kit with the server's tools alone, so that its requests
// are as small as the others'.
func kitAgent(binary string) *agent {
	return commandAgent("mark3labs/kit", func(s *scope, modelURL string) []string {
		config := writeJSON(s, harness.Object{"mcpServers": harness.Object{"bench": harness.Object{"type": "local", "command": []string{self(s), "server"}}}})
		return []string{
			absolute(s, binary), "--config", config, "--model", "anthropic/" + modelName, "--provider-wire", "anthropic", "--provider-url", modelURL,
			"--no-core-tools", "--no-extensions", "--no-skills", "--quiet", prompt,
		}
	})
}

func otherAgent(s *scope, flag string) *agent {
	name, line := splitPeer(s, flag)
	return commandAgent(name, func(*scope, string) []string { return shell(line) })
}
