package sim

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

var (
	schedules = flag.Int("schedules", 300, "how many schedules to run")
	from      = flag.Uint64("from", 1, "the first seed")
	only      Schedule
)

func init() { flag.Var(&only, "seed", "the one schedule for TestReplay to run and print") }

// tail is how much of a trace is shown with a failure.
const tail = 40

// hold runs a schedule, and fails the test if it breaks a promise.
func hold(t *testing.T, schedule Schedule) Result {
	t.Helper()
	result := Run(t, schedule)
	if result.Broken != "" {
		lines := tell(result.Trace)
		t.Fatalf("\n%s\n\nschedule %v breaks a promise: %s\nreplay it: go test ./test/sim -run Replay -v -seed %[2]v",
			strings.Join(lines[max(0, len(lines)-tail):], "\n"), schedule, result.Broken)
	}
	return result
}

func tell(trace []Line) (lines []string) {
	for _, line := range trace {
		if line.What != cursorLabel {
			lines = append(lines, fmt.Sprintf("%12.6f  %s", line.At.Seconds(), line.What))
		}
	}
	return lines
}

func TestReplay(t *testing.T) {
	if only == (Schedule{}) {
		t.Skip("it needs -seed")
	}
	result := Run(t, only)
	if t.Log("\n" + strings.Join(tell(result.Trace), "\n")); result.Broken != "" {
		t.Fatal(result.Broken)
	}
}

func TestPromisesHoldInRandomSchedules(t *testing.T) {
	reached, steps := map[string]int{}, 0
	for i := range uint64(*schedules) {
		result := hold(t, Schedule{Seed: *from + i})
		for situation := range result.Reached {
			reached[situation]++
		}
		steps += len(result.Trace)
	}
	for _, situation := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%7d  %s", reached[situation], situation)
	}
	t.Log(steps)
}

func TestASeedAlwaysGivesTheSameTrace(t *testing.T) {
	for i := range uint64(*schedules / 4) {
		schedule := Schedule{Seed: *from + i}
		first, second := Run(t, schedule).Trace, Run(t, schedule).Trace
		if !slices.Equal(first, second) {
			at := 0
			for at < min(len(first), len(second)) && first[at] == second[at] {
				at++
			}
			t.Fatalf("schedule %v went\n%s\nand then once %v, and once %v", schedule,
				strings.Join(tell(first[max(0, at-tail):at]), "\n"), first[at:min(at+3, len(first))], second[at:min(at+3, len(second))])
		}
	}
}
