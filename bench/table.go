package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// samples are the repeats of one measurement.
type samples []float64

func (s samples) median() float64 { return s.quantile(0.5) }

func (s samples) quantile(q float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	at := q * float64(len(s)-1)
	return (sorted[int(math.Floor(at))] + sorted[int(math.Ceil(at))]) / 2
}

// spread is the median and, as a share of it, half the range.
func (s samples) spread() string {
	if len(s) < 2 {
		return number(s.median())
	}
	return fmt.Sprintf("%s ±%.0f%%", number(s.median()), 50*(slices.Max(s)-slices.Min(s))/s.median())
}

// number writes x with no more digits than a benchmark can claim.
func number(x float64) string {
	switch {
	case math.IsNaN(x):
		return "n/a"
	case x < 10:
		return fmt.Sprintf("%.1f", x)
	}
	unit := max(1, math.Pow(10, math.Floor(math.Log10(x))-2))
	return humanize.Comma(int64(math.Round(x/unit) * unit))
}

// overBest compares the median of ours with the highest median of the peers.
func overBest(ours samples, peers []samples) string {
	best := 0.0
	for _, peer := range peers {
		best = max(best, peer.median())
	}
	return fmt.Sprintf("**%.2f×**", ours.median()/best)
}

// printTable writes Markdown. The first row is the head, and the first column holds labels.
func printTable(rows [][]string) {
	for i, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Printf("|---|%s\n", strings.Repeat("--:|", len(row)-1))
		}
	}
	fmt.Println()
}

// rotated starts items at another place for each repeat, so that none always
// runs first or always follows the same load.
func rotated[T any](items []T, repeat int) []T {
	i := repeat % len(items)
	return slices.Concat(items[i:], items[:i])
}
