package demo

import (
	"strings"
	"time"

	"waybill/internal/model/scripted"
)

// Prompt is the message that the demo sends.
const Prompt = "Order 1042 is packed. Book a courier for it."

// script stands in for a model. It goes by what Waybill tells it of each call.
func script(r *scripted.Request) scripted.Reply {
	reply := next(r)
	reply.Pace = 20 * time.Millisecond
	return reply
}

func next(r *scripted.Request) scripted.Reply {
	use := func(tool, text string) scripted.Reply {
		reply := scripted.Use("depot__"+tool, `{"order":1042}`)
		reply.Text = text
		return reply
	}
	results := r.Results()
	if len(results) == 0 && r.Prompt() == Prompt {
		return use("find_order", "I'll look the order up first.")
	} else if len(results) == 0 {
		return scripted.Say("I am a script, not an AI, and I know only one request:\n\n> " + Prompt)
	}
	switch last, tool := results[0], strings.TrimPrefix(results[0].Call.Name, "depot__"); {
	case last.IsError && tool == Write && strings.Contains(last.Text, "may have run"):
		return use("list_bookings", "Waybill says that the booking was sent and may have run. A second one would be paid for too, so I'll check first.")
	case last.IsError:
		return scripted.Say("That call did not go through, so I'll leave it there.")
	case tool == "find_order":
		return use(Write, "It is ready to go. Booking a courier.")
	default:
		return scripted.Say("The depot reports “" + last.Text + "”, so there is nothing to repeat. Order 1042 is on its way.")
	}
}
