package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"waybill/test/harness"
)

// measureBrowser has the web app's own script drive Chromium against the daemon.
func measureBrowser(s *scope, d *harness.Daemon, long string) {
	cmd := exec.Command("node", filepath.Join("web", "bench", "measure.ts"), "--long", long, "--stream", "Talk for five seconds.")
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout = harness.Root(s), &output
	cmd.Env = append(os.Environ(), "WAYBILL_URL="+d.URL, "WAYBILL_TOKEN="+d.Token)
	if harness.Spawn(s, cmd).Wait() != 0 {
		s.Fatalf("%s failed; it needs `npm ci --prefix web`, and chromium on PATH", cmd)
	}
	var result struct {
		FirstLoadBytes, OpenMs, CallsPageMs float64
		Frames, DroppedFrames               int
	}
	s.must(json.Unmarshal(output.Bytes(), &result, json.MatchCaseInsensitiveNames(true)))
	printTable([][]string{
		{"in Chromium", ""},
		{"first load, KB compressed", number(result.FirstLoadBytes / 1000)},
		{"open the long conversation, ms", number(result.OpenMs)},
		{"show the calls page, ms", number(result.CallsPageMs)},
		{"frames dropped while an answer streams into the long conversation", fmt.Sprintf("%d of %d", result.DroppedFrames, result.Frames)},
	})
}

// serveTalkingModel returns the URL of a model that answers anything with five
// seconds of Markdown, at about 300 tokens a second.
func serveTalkingModel(s *scope) string {
	const talk, pace, piece = 5 * time.Second, 10 * time.Millisecond, 12
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		random := rand.New(rand.NewPCG(3, 4))
		startMessage(w, int(r.ContentLength), textBlock)
		for start := time.Now(); time.Since(start) < talk; {
			for text := range slices.Chunk([]byte(markdown(random)), piece) {
				writeDelta(w, textDelta(string(text)))
				_ = http.NewResponseController(w).Flush() // A daemon that has gone is reported elsewhere.
				time.Sleep(pace)
			}
		}
		endMessage(w, "end_turn")
	}))
	s.Cleanup(server.Close)
	return server.URL
}
