package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/ledger/sqlite"
)

const (
	longTitle = "Long conversation"
	// rareServer and rareWord each occur only at the very start of the record, which
	// is the worst place for a search from the newest back.
	rareServer = "archive"
	rareWord   = "zeppelin"
	// seedWriters is how many calls are appended at once, to share commits.
	seedWriters = 256
)

var (
	seedServers = []string{"files", "crm", "tickets", "mail", "browser", "warehouse"}
	seedTools   = []string{"search", "read", "list", "create", "update"}
	seedWords   = strings.Fields("invoice order customer shipment report draft total pending review archive schedule budget " +
		"the of and to a in is that for with on as by from at this which after before every")
)

// A seed says how much to put in a ledger.
type seed struct{ calls, messages, conversations int }

func (z *seed) addFlags(flags *pflag.FlagSet) {
	flags.IntVar(&z.calls, "calls", 1_000_000, "how many gateway calls to store")
	flags.IntVar(&z.messages, "messages", 5000, "how many messages the long conversation has")
	flags.IntVar(&z.conversations, "conversations", 1000, "how many short conversations to store")
}

func seedCommand() *cobra.Command {
	var z seed
	cmd := &cobra.Command{
		Use:   "seed DIR",
		Short: "Fill a data folder with a large ledger, and print the id of its long conversation",
		Args:  cobra.ExactArgs(1),
		RunE:  measure(func(s *scope, args []string) { fmt.Println(z.fill(s, args[0])) }),
	}
	z.addFlags(cmd.Flags())
	return cmd
}

// fill writes through the real ledger, and returns the id of the long conversation.
func (z *seed) fill(s *scope, dir string) (long string) {
	start := time.Now()
	s.within(func(s *scope) {
		store := openLedger(s, dir)
		ctx, random := context.Background(), rand.New(rand.NewPCG(1, 2))
		var writers errgroup.Group
		writers.SetLimit(seedWriters)
		add := func(stream string, events []ledger.Event) {
			writers.Go(func() error { return store.Append(ctx, stream, 0, events...) })
		}
		for n := range z.calls {
			id := ledger.NewCallID()
			add(id, append(seedCall(random, id, ledger.DoorGateway, n), event(id, &ledger.CallDelivered{}, "")))
		}
		for n := range z.conversations {
			add(ledger.NewConversationID(), seedConversation(random, fmt.Sprint("Conversation ", n+1), "Hello.", 10))
		}
		long = ledger.NewConversationID()
		add(long, seedConversation(random, longTitle, "Where is the "+rareWord+"?", z.messages))
		s.must(writers.Wait())
	})
	s.Logf("seeded %d calls and %d conversations in %s", z.calls, z.conversations+1, time.Since(start).Round(time.Millisecond))
	return long
}

func openLedger(s *scope, dir string) ledger.Store {
	store, err := sqlite.Open(dir, sqlite.Options{Holder: "the benchmark"})
	s.must(err)
	s.Cleanup(func() { s.must(store.Close()) })
	return store
}

func event(call string, body ledger.Body, payload string) ledger.Event {
	e := ledger.Event{At: time.Now(), Call: call, Body: body}
	if payload != "" {
		e.Payload = []byte(payload)
	}
	return e
}

// seedCall is the nth call, from received to ended. One in a hundred is answered
// with an error, and one in a thousand is never answered.
func seedCall(random *rand.Rand, id string, door ledger.Door, n int) []ledger.Event {
	received := &ledger.CallReceived{Door: door, Server: pick(random, seedServers), Tool: pick(random, seedTools), State: ledger.Queued}
	if n == 0 {
		received.Server, received.Tool = rareServer, "search"
	}
	end := event(id, &ledger.CallAnswered{IsError: n%100 == 99}, fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, sentence(random, 30)))
	if n%1000 == 500 {
		end = event(id, &ledger.CallEnded{State: ledger.Unknown, Fault: fault.New(fault.Server, "server-exited", "the server exited during the call")}, "")
	}
	return []ledger.Event{
		event(id, received, fmt.Sprintf(`{"text":%q}`, sentence(random, 15))),
		event(id, &ledger.CallSent{Repeatable: true}, ""),
		end,
	}
}

// seedConversation alternates questions and answers. Every fifth turn makes a call first.
func seedConversation(random *rand.Rand, title, question string, messages int) []ledger.Event {
	events := []ledger.Event{event("", &ledger.ConversationCreated{Door: ledger.DoorChat, Title: title}, "")}
	for turn := 1; messages > 1; turn, messages = turn+1, messages-2 {
		events = append(events, event("", &ledger.MessageReceived{Text: question}, ""), event("", &ledger.TurnStarted{}, ""))
		if turn == 1 {
			events = append(events, event("", &ledger.ToolsOffered{}, "[]"))
		}
		if turn%5 == 0 && messages > 4 {
			id := ledger.NewCallID()
			events = append(events, seedStep(ledger.StopCalls, ledger.Part{Kind: ledger.PartCall, Call: id, Name: "files__search"})...)
			events = append(events, seedCall(random, id, ledger.DoorChat, turn)...)
			messages--
		}
		events = append(events, seedStep(ledger.StopEnd, ledger.Part{Kind: ledger.PartText, Text: markdown(random)})...)
		events = append(events, event("", &ledger.TurnEnded{Outcome: ledger.TurnFinished}, ""))
		question = sentence(random, 12) + "?"
	}
	return events
}

// seedStep streams its text in pieces of the size that a provider sends.
func seedStep(stop ledger.Stop, part ledger.Part) []ledger.Event {
	const model, piece = "seed/model", 60
	events := []ledger.Event{event("", &ledger.StepStarted{Model: model}, "")}
	for text := part.Text; text != ""; text = text[min(piece, len(text)):] {
		events = append(events, event("", &ledger.TextStreamed{Text: text[:min(piece, len(text))]}, ""))
	}
	return append(events, event("", &ledger.StepFinished{Model: model, Parts: []ledger.Part{part}, Stop: stop}, ""))
}

// markdown is a paragraph, a list and a block of code.
func markdown(random *rand.Rand) string {
	return fmt.Sprintf("%s **%s**.\n\n- %s\n- %s\n\n```go\ntotal := sum(%q)\n```\n\n",
		sentence(random, 30), sentence(random, 2), sentence(random, 8), sentence(random, 8), sentence(random, 2))
}

func sentence(random *rand.Rand, length int) string {
	words := make([]string, length)
	for i := range words {
		words[i] = pick(random, seedWords)
	}
	return strings.Join(words, " ")
}

func pick(random *rand.Rand, from []string) string { return from[random.IntN(len(from))] }
