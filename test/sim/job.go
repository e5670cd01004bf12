package sim

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const question = `"method":"elicitation/create","params":{"message":"Which?","requestedSchema":{"type":"object"}}`

// A job is a server's work on one request for a call.
type job struct {
	*server
	call *call
	wire *wire
	// life is the server's when the request arrived.
	life int
	// over says that the server or the link has died.
	over bool
}

func (j *job) run() {
	params := j.wire.message.Params
	if j.linkBreaks() {
		return
	}
	j.taken(j.call, params)
	j.wire.begin(http.StatusOK, j.header("text/event-stream"))
	if j.odds(4) && j.goesOn("reports progress") {
		j.event(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"progressToken":` + string(params.Get("_meta", "progressToken")) + "}}")
	}
	switch asks := j.questions && j.odds(3); {
	case j.makesTasks && j.name == modern && j.odds(2):
		j.becomeTask()
	case asks && j.name == modern:
		j.handBack()
	case asks && !j.askMidway():
	default:
		j.finish()
	}
}

// goesOn waits for the job's next step, and reports false if the server or the link has died.
func (j *job) goesOn(doing string) bool {
	if j.over {
		return false
	}
	if j.next(j.wire.label + " " + doing); j.life != j.deaths {
		j.reach("a server dies in a call")
		j.wire.end(errReset)
	} else if !j.linkBreaks() {
		return true
	}
	j.over = true
	return false
}

func (j *job) linkBreaks() bool {
	if !j.brokenLinks || !j.odds(4) {
		return false
	}
	j.reach("a link breaks in a call")
	j.call.harmed = true
	j.wire.end(errReset)
	return true
}

func (j *job) event(message string) { j.wire.send("data: " + message + "\n\n") }

func (j *job) handBack() {
	if j.goesOn("is handed back") {
		j.call.handBacks++
		j.event(response(j.wire, fmt.Sprintf(`"result":{"resultType":"input_required","requestState":"round %d","inputRequests":{"q":{%s}}}`, j.call.handBacks, question)))
		j.wire.end(io.EOF)
	}
}

// askMidway reports whether the job got its answer, or a refusal, and can go on.
func (j *job) askMidway() bool {
	if !j.goesOn("asks a question") {
		return false
	}
	id := strconv.Itoa(j.steps)
	j.event(`{"jsonrpc":"2.0","id":` + id + "," + question + "}")
	j.until(j.wire.label+" stops waiting", func() bool { return j.answers[id].ID != nil || j.life != j.deaths || j.wire.hungUp() })
	if answer := j.answers[id].Members; answer != nil {
		j.reach("a question is answered in mid-call")
		j.checkAnswer(j.call, answer)
	}
	return true
}

func (j *job) finish() {
	c := j.call
	if j.slowServers && j.odds(4) {
		c.harmed = true
		j.after(callIdle+j.duration(callIdle/4), j.wire.label+" has taken too long")
	}
	if !j.goesOn("is answered") {
		return
	}
	if j.brokenLinks && j.odds(10) {
		c.harmed = true
		j.event(response(j.wire, `"result":{"content":[`))
		j.wire.end(io.EOF)
		return
	}
	j.wire.parts <- part{data: "data: " + response(j.wire, j.newReply(c)) + "\n\n", end: io.EOF, read: func() { c.heardBy.Store(j.wire.sender) }}
}

// newReply returns a result or an error, with things in it that a careless relay would change.
func (s *server) newReply(c *call) (member string) {
	words := fmt.Sprintf("answer %d to %s.", len(c.replies)+1, c.tag)
	member = fmt.Sprintf(choose(s.scheduler,
		`"result":{"content":[{"type":"text","text":"%s"}],"novel": [9007199254740993, 1.10]}`,
		`"result":{"content":[{"type":"text","text":"%s"},{"type":"novel"}],"isError":true}`,
		`"error":{"code":-32000,"message":"%s","data":9007199254740993}`), words)
	_, payload, _ := strings.Cut(member, ":")
	c.replies = append(c.replies, reply{words, payload})
	return member
}
