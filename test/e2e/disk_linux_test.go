package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"waybill/internal/ledger"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func TestDiskThatFillsUnderLoadRepeatsAndLosesNothing(t *testing.T) {
	w := newWorld(t, dawdle).with("timeouts", object{"handOff": "off"})
	disk := smallDisk(t, 256)
	w.options.Data = filepath.Join(disk, "data")
	load := diskLoad{soak: soak{newAudience(newCrowd(w.start()))}}
	load.gather()
	for range 2 {
		load.await("writes", "turns")
		filler := fill(t, disk)
		load.await("refused writes", "refused conversations")
		equal(t, "the error", os.Remove(filler), nil)
	}
	load.await("writes", "turns")
	load.dismiss()
	t.Logf("viewers got %d events, and there were\n%s", load.compare(), load.crowd)

	equal(t, "writes that reached the server", writesOnce(t, w.crm), load.counted("writes")+load.counted("turns"))
	for _, record := range w.crm.Log(testserver.Received, "write") {
		_, refused := load.refused.Load(string(record.Arguments))
		equal(t, "whether this write ran though it was refused: "+string(record.Arguments), refused, false)
	}
	w.succeeds(w.Data, "verify")
	w.Crash()
	w.succeeds(w.Data, "verify")
}

// A diskLoad takes no answer but success, or a refusal that names the full disk.
type diskLoad struct {
	soak
	// refused holds the arguments of the writes that were said never to have run.
	refused sync.Map
}

func (l *diskLoad) gather() {
	const pause = 20 * time.Millisecond
	for range 4 {
		p := &person{soak: l.soak, Conversation: l.NewConversation(), news: make(chan ledger.Event, 8)}
		l.addSteady(p.Conversation, p.notice)
		l.addFickle(p.Conversation, 7)
		s := openSession(l.Daemon, "/mcp/crm")
		l.repeat(pause, func() { l.takeTurn(p) })
		l.repeat(pause, func() { l.write(s) })
	}
	l.repeat(pause, func() { l.post("/api/conversations", object{}, "conversations") })
}

// await returns once each of these has happened ten more times.
func (l *diskLoad) await(happenings ...string) {
	for _, what := range happenings {
		want := l.counted(what) + 10
		harness.Eventually(l.t.T, what, func() bool { return l.counted(what) >= want || l.t.Failed() })
	}
}

func (l *diskLoad) arguments(size int) string {
	return fmt.Sprintf(`{"text":"%d","size":%d}`, l.count("attempts to write"), size)
}

func (l *diskLoad) write(s session) {
	const size = 50_000
	arguments := l.arguments(size)
	switch text := s.call("write", arguments); {
	case len(text) == size:
		l.count("writes")
	case strings.Contains(text, "never run") && strings.Contains(text, ledger.CodeDiskFull):
		l.refused.Store(arguments, nil)
		l.count("refused writes")
	default:
		l.t.Fatalf("a write returned %.500q", text)
	}
}

// post reports whether the request was taken.
func (l *diskLoad) post(path string, body object, what string) bool {
	response := l.Do(l.NewRequest(http.MethodPost, path, body))
	if response.Status == http.StatusInsufficientStorage && strings.Contains(string(response.Body), ledger.CodeDiskFull) {
		l.count("refused " + what)
		return false
	}
	if response.Status/100 != 2 {
		l.t.Fatalf("POST %s: status %d: %s", path, response.Status, response.Body)
	}
	return true
}

func (l *diskLoad) takeTurn(p *person) {
	arguments := l.arguments(500)
	if !l.post(p.Path()+"/messages", object{"text": "crm__write " + arguments}, "messages") {
		l.refused.Store(arguments, nil)
		return
	}
	p.awaitEnd(ledger.TurnFinished)
	if answer := p.Read().Answer(); strings.HasPrefix(answer, "a line of the record") {
		l.count("turns")
	} else if strings.Contains(answer, "never run") && strings.Contains(answer, ledger.CodeDiskFull) {
		l.refused.Store(arguments, nil)
		l.count("refused calls of a turn")
	} else {
		l.t.Fatalf("a turn ended with %q", answer)
	}
}
