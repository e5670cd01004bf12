package scripted

import (
	"strings"
	"sync"
)

// Obey returns a script that does what the prompt says, for tests that are about
// something other than the model:
//
//	call TOOL JSON   calls the tool, once for each such line, and reports the results
//	loop TOOL JSON   calls the tool round after round
//	stumble TEXT     breaks off in mid-message the first time, and then says TEXT
//	refuse TEXT      fails for want of budget the first time, and then says TEXT
//
// It repeats any other prompt back, and names its system prompt and files.
func Obey() Script {
	var seen sync.Map
	return func(r *Request) Reply {
		verb, rest, _ := strings.Cut(r.Prompt(), " ")
		_, again := seen.LoadOrStore(r.Prompt(), true)
		switch results := r.Results(); {
		case verb == "call" && len(results) > 0:
			var b strings.Builder
			for _, result := range results {
				b.WriteString("Result: " + result.Text + "\n")
			}
			return Say(strings.TrimSpace(b.String()))
		case verb == "call" || verb == "loop":
			reply := Reply{Text: "Calling."}
			for line := range strings.Lines(r.Prompt()) {
				if call, ok := strings.CutPrefix(line, verb+" "); ok {
					tool, arguments, _ := strings.Cut(strings.TrimSpace(call), " ")
					reply.Calls = append(reply.Calls, Call{Name: tool, Arguments: arguments})
				}
			}
			return reply
		case verb == "stumble" && !again:
			return Reply{Text: "A false start", Fail: EarlyEnd}
		case verb == "refuse" && !again:
			return Reply{Fail: NoBudget}
		case verb == "stumble" || verb == "refuse":
			return Say(rest)
		}
		extras := append([]string{r.System}, r.Messages[len(r.Messages)-1].Files...)
		return Say(strings.TrimSpace("You said: " + r.Prompt() + "\n" + strings.Join(extras, " ")))
	}
}
