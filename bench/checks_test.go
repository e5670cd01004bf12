package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-json-experiment/json"
)

// A tamperingLink is a gateway that changes the server's replies.
type tamperingLink struct{ old, new string }

func (l tamperingLink) exchange(_ int64, message []byte) (r reply, err error) {
	line, err := appendReply(nil, message)
	if err != nil {
		return r, err
	}
	return r, json.Unmarshal(bytes.Replace(line, []byte(l.old), []byte(l.new), 1), &r)
}

func TestOnlyRightAnswersAreCounted(t *testing.T) {
	for name, l := range map[string]tamperingLink{
		"nothing":  {},
		"the id":   {`"id":`, `"id":9`},
		"the text": {"fox", "cat"},
		"isError":  {`"content"`, `"isError":true,"content"`},
		"all":      {`"result"`, `"error"`},
	} {
		calls, err := drive([]link{l}, readTool, 100, 0)
		if right := name == "nothing"; (err == nil) != right || (calls == 1) != right {
			t.Errorf("with %s changed, %d calls were counted and the error is %v", name, calls, err)
		}
	}
}

func TestOnlyTurnsThatSendTheWholeHistoryAreCounted(t *testing.T) {
	for name, rounds := range map[string][][]int{
		"nothing":           {{}, {1}, {1, 2}, {1, 2, 3}},
		"the newest result": {{}, {1}, {1}, {1, 2, 3}},
		"the oldest round":  {{}, {1}, {1, 2}, {2, 3}},
		"the order":         {{}, {1}, {1, 2}, {2, 1, 3}},
		"the last request":  {{}, {1}, {1, 2}},
	} {
		m := &instantModel{turn: turn{3, readTool}, agent: make(chan pids, 1)}
		m.agent <- nil
		for _, history := range rounds {
			body := bytes.NewBufferString(`{"tools":[{"name":"a__` + readTool + `"}],"messages":[{"content":"Go."}`)
			for _, round := range history {
				fmt.Fprintf(body, `,{"content":%q},{"content":%q}`, roundText(round), result(round))
			}
			body.WriteString("]}")
			m.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/messages", body))
		}
		if _, _, err := m.verdict(); (err == nil) != (name == "nothing") {
			t.Errorf("with %s missing, the verdict is %v", name, err)
		}
	}
}
