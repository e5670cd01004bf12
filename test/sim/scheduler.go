package sim

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing/synctest"
	"time"
)

// A scheduler lets one goroutine of a synctest bubble go on at a time, as its seed
// decides. Each that is about to do something that others could notice parks first.
//
// The one that was let go has the floor until it parks again or hands control to the
// daemon. Only it may touch the world or draw on chance.
type scheduler struct {
	chance *rand.Rand
	// steps counts the goroutines that were let go. Idle time counts too.
	steps  int
	parked []*effect

	mu      sync.Mutex
	fresh   []*effect // parked since the last step, in no particular order
	arrival chan struct{}
	over    bool
}

// An effect is what a parked goroutine is about to do.
type effect struct {
	label string
	// owner is the daemon that the goroutine dies with, if any.
	owner *daemon
	// It waits for the step due, and until ready, if set, reports true.
	due   int
	ready func() bool
	// urgent puts it before any that is not, because it only observes what has happened.
	urgent bool

	weight    int
	goroutine int
	orders    chan order
}

type order int

const (
	proceed order = iota
	identify
	exit
)

// Most effects are quick, and a few so slow that much else overtakes them.
var weights = []int{1, 10, 40, 40, 40, 40, 200}

const (
	// lagOdds is one in how many steps the whole machine lags, for up to maxLag.
	lagOdds = 60
	maxLag  = 120 * time.Millisecond
	// When nothing can go on, up to maxIdle passes and counts as idleSteps.
	maxIdle   = 2 * time.Second
	idleSteps = 25
)

// park returns when the scheduler lets e happen. If the schedule is over first, the
// goroutine exits, unless it is a daemon's, which ends with its owner.
func (s *scheduler) park(e *effect) {
	e.orders = make(chan order, 1)
	s.mu.Lock()
	if s.fresh = append(s.fresh, e); s.over {
		e.orders <- exit
	}
	s.mu.Unlock()
	select {
	case s.arrival <- struct{}{}:
	default:
	}
	for {
		switch <-e.orders {
		case proceed:
			return
		case identify:
			e.goroutine = goroutineID()
		case exit:
			runtime.Goexit()
		}
	}
}

// step lets one effect happen, and returns once all that follows from it has parked or
// blocked. It reports false if none is ready.
func (s *scheduler) step(announce func(label string)) bool {
	s.collect()
	i := s.pick()
	if i < 0 {
		return false
	}
	e, pause := s.parked[i], 1+s.duration(5*time.Microsecond) // So no two steps set the same timer.
	if !e.urgent && s.odds(lagOdds) {
		time.Sleep(s.duration(maxLag))
		synctest.Wait()
	}
	s.parked = slices.Delete(s.parked, i, i+1)
	s.steps++
	announce(e.label)
	e.orders <- proceed
	time.Sleep(pause)
	synctest.Wait()
	return true
}

// collect takes in the fresh effects, in an order that owes nothing to which goroutine
// won a race to park: by label, and then by the age of the goroutine.
func (s *scheduler) collect() {
	s.mu.Lock()
	fresh := s.fresh
	s.fresh = nil
	s.mu.Unlock()
	for _, e := range fresh {
		if slices.ContainsFunc(fresh, func(other *effect) bool { return other != e && other.label == e.label }) {
			e.orders <- identify
			synctest.Wait()
		}
	}
	slices.SortFunc(fresh, func(a, b *effect) int { return cmp.Or(cmp.Compare(a.label, b.label), a.goroutine-b.goroutine) })
	for _, e := range fresh {
		e.weight = choose(s, weights...)
	}
	s.parked = append(s.parked, fresh...)
}

// goroutineID rises with each new goroutine, as long as GOMAXPROCS is 1.
func goroutineID() int {
	header := make([]byte, 32) // "goroutine 18 [running]:"
	id, _ := strconv.Atoi(string(bytes.Fields(header[:runtime.Stack(header, false)])[1]))
	return id
}

// pick returns the index of the effect that is next, or -1.
func (s *scheduler) pick() int {
	picked, total := -1, 0
	for i, e := range s.parked {
		if e.urgent {
			return i
		}
		if e.due <= s.steps && (e.ready == nil || e.ready()) {
			if total += e.weight; s.chance.IntN(total) < e.weight {
				picked = i
			}
		}
	}
	return picked
}

// idle lets time pass, until a timer makes some goroutine park or a while has gone by.
func (s *scheduler) idle() {
	select {
	case <-s.arrival:
	default:
	}
	select {
	case <-s.arrival:
	case <-time.After(s.duration(maxIdle)):
	}
	synctest.Wait()
	s.steps += idleSteps
}

// dismiss gives an order to the parked goroutines that match, and forgets them.
func (s *scheduler) dismiss(o order, match func(*effect) bool) {
	send := func(e *effect) bool {
		if match(e) {
			e.orders <- o
		}
		return match(e)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parked, s.fresh = slices.DeleteFunc(s.parked, send), slices.DeleteFunc(s.fresh, send)
	s.over = s.over || o == exit
}

// These are the ways in which the world's own goroutines park.

// next waits for a turn to do what label says.
func (s *scheduler) next(label string) { s.park(&effect{label: label}) }

// notice takes the floor at once, to see what a call into the daemon has returned.
func (s *scheduler) notice(label string) { s.park(&effect{label: label, urgent: true}) }

// until is next, once ready reports true.
func (s *scheduler) until(label string, ready func() bool) {
	s.park(&effect{label: label, ready: ready})
}

// within is next, after up to so many steps.
func (s *scheduler) within(steps int, label string) {
	s.park(&effect{label: label, due: s.steps + s.chance.IntN(steps)})
}

// after is next, after a time.
func (s *scheduler) after(d time.Duration, label string) {
	time.Sleep(d)
	s.next(label)
}

// odds reports true once in n times.
func (s *scheduler) odds(n int) bool { return s.chance.IntN(n) == 0 }

func (s *scheduler) duration(most time.Duration) time.Duration {
	return time.Duration(s.chance.Int64N(int64(most)))
}

func choose[T any](s *scheduler, options ...T) T { return options[s.chance.IntN(len(options))] }
