package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"waybill/internal/config"
	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/mcpwire"
	"waybill/internal/upstream"
)

// A checkName is a check's stable name and its place in the report.
type checkName int

const (
	checkConfig checkName = iota
	checkReach
	checkStart
	checkHandshake
	checkRevisions
	checkMessages
	checkAccept
	checkSession
	checkOrigin
	checkGetStream
	checkBrokenJSON
	checkCatalog
	checkCall
	checkParallel
	checkOutput
	checkShutdown
	checkCount
)

var titles = [checkCount]string{
	"Config", "Reach", "Start", "Handshake", "Revisions", "Messages", "Accept", "Session", "Origin",
	"GET stream", "Broken JSON", "Catalog", "Call", "Parallel calls", "Output", "Shutdown",
}

// An exam is the examination of one server. Its steps leave here what later ones need.
type exam struct {
	server   *config.Server
	options  Options
	timeout  time.Duration
	endpoint mcpwire.Endpoint

	// client is the main connection, which is legacy if the server allows: most
	// clients are, and sessions and GET streams exist only there.
	client *mcpwire.Client
	// startup is how long that took to make.
	startup time.Duration
	child   *child
	web     *witness
	// pings says that ping is answered, and so can serve as a harmless request.
	pings bool
	// wedged is set once the server has stopped answering even that.
	wedged atomic.Bool
	tools  []*upstream.Tool
	// called is the tool that answered a call, if any did.
	called *upstream.Tool
	spoken []string
	took   time.Duration

	mu     sync.Mutex
	checks [checkCount]*check
}

// A check collects what one step saw. Findings may be added from any goroutine.
type check struct {
	exam     *exam
	detail   string
	skipped  bool
	took     time.Duration
	findings []*finding
}

// A step runs a check.
type step struct {
	name checkName
	run  func(context.Context, *check)
}

func (x *exam) check(name checkName) *check {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.checks[name] == nil {
		x.checks[name] = &check{exam: x}
	}
	return x.checks[name]
}

// perform runs steps side by side.
func (x *exam) perform(ctx context.Context, steps ...step) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, s := range steps {
		running.Go(func() {
			if tell := x.options.Progress; tell != nil {
				tell(x.server.Name, titles[s.name], false)
				defer tell(x.server.Name, titles[s.name], true)
			}
			c, began := x.check(s.name), time.Now()
			s.run(ctx, c)
			c.took = time.Since(began)
		})
	}
}

// brief is how long to wait for what a healthy server may never send.
func (x *exam) brief() time.Duration { return min(x.timeout, 1500*time.Millisecond+4*x.startup) }

// request sends a request on the main connection, and waits at most limit.
func (x *exam) request(ctx context.Context, limit time.Duration, r mcpwire.Request) (mcpwire.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return x.client.Request(ctx, r)
}

// timedOut reports whether err is that of a request whose time ran out.
func timedOut(err error) bool {
	return fault.Is(err, mcpwire.FaultCancelled) || fault.Is(err, mcpwire.FaultTimeout) || fault.Is(err, mcpwire.FaultStartTimeout)
}

// harmless is a method that the server answers, and that changes nothing.
func (x *exam) harmless() string {
	switch {
	case x.client.Info().Revision.Modern():
		return "server/discover"
	case x.pings:
		return "ping"
	}
	return "tools/list"
}

// alive runs a check only if the server still answers, so that it is not blamed
// for what an earlier one did.
func (x *exam) alive(run func(context.Context, *check)) func(context.Context, *check) {
	return func(ctx context.Context, c *check) {
		if !x.wedged.Load() {
			if _, err := x.request(ctx, x.timeout, mcpwire.Request{Method: x.harmless()}); err == nil {
				run(ctx, c)
				return
			} else if !x.wedged.Swap(true) && !x.failed() {
				c.blame(err, "request-unanswered", x.harmless())
				return
			}
		}
		c.skip("the server had stopped answering")
	}
}

func (c *check) say(format string, args ...any) { c.detail = fmt.Sprintf(format, args...) }

func (c *check) skip(format string, args ...any) {
	c.skipped = true
	c.say(format, args...)
}

// failed reports whether some error has been found.
func (x *exam) failed() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.ContainsFunc(x.checks[:], func(c *check) bool { return c != nil && c.status() == contract.SeverityError })
}

var worstFirst = []contract.Severity{contract.SeverityError, contract.SeverityWarning, contract.SeverityInfo}

func bySeverity(a, b *finding) int {
	return slices.Index(worstFirst, a.Severity) - slices.Index(worstFirst, b.Severity)
}

func (c *check) status() contract.Severity {
	switch {
	case len(c.findings) > 0:
		return slices.MinFunc(c.findings, bySeverity).Severity
	case c.skipped:
		return contract.SeveritySkipped
	}
	return contract.SeverityOK
}

// report is the only way out of an exam, so it is where secrets are struck out.
func (x *exam) report() (contract.Examination, []contract.Finding) {
	e := contract.Examination{
		Name: x.server.Name, Target: x.server.Target(), Transport: string(x.server.Transport), Revisions: x.spoken, Millis: millis(x.took),
	}
	if x.client != nil {
		e.Identity = x.excerpt(x.client.Info().Name + " " + x.client.Info().Version)
		if x.client.Verdict().SSE {
			e.Transport = string(config.SSE)
		}
	}
	var found []*finding
	for i, c := range x.checks {
		if c == nil {
			continue
		}
		name := strings.ReplaceAll(strings.ToLower(titles[i]), " ", "-")
		if c.detail == "" && len(c.findings) > 0 {
			c.detail = slices.MinFunc(c.findings, bySeverity).Message
		}
		e.Checks = append(e.Checks, contract.Check{Name: name, Title: titles[i], Status: c.status(), Detail: x.redact(c.detail), Millis: millis(c.took)})
		for _, f := range c.findings {
			f.Server, f.Check = e.Name, name
			f.Message, f.Evidence, f.Remedy = x.redact(f.Message), x.redact(f.Evidence), x.redact(f.Remedy)
		}
		found = append(found, c.findings...)
	}
	slices.SortStableFunc(found, bySeverity)
	findings := make([]contract.Finding, len(found))
	for i, f := range found {
		findings[i] = f.Finding
	}
	return e, findings
}

func (x *exam) redact(text string) string {
	if x.endpoint.Redact != nil {
		text = x.endpoint.Redact(text)
	}
	return strings.ToValidUTF8(x.server.Redact(text), "\uFFFD")
}

// excerpt is the start of something that the server sent. A secret must be whole to
// be recognised, so it is struck out before the cut.
func (x *exam) excerpt(text string) string {
	const shown, examined = 200, 8 << 10
	text = x.redact(strings.TrimSpace(text[:min(len(text), examined)]))
	if len(text) > shown {
		return strings.ToValidUTF8(text[:shown], "") + "…"
	}
	return text
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// rounded is d as a person would say it.
func rounded(d time.Duration) time.Duration {
	for _, unit := range []time.Duration{100 * time.Millisecond, time.Millisecond} {
		if d >= 10*unit {
			return d.Round(unit)
		}
	}
	return cmp.Or(d.Round(100*time.Microsecond), 100*time.Microsecond)
}
