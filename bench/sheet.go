package main

import "slices"

// A sheet gathers figures by row and column, and keeps rows in the order of their first.
type sheet struct {
	columns []string
	rows    []row
	cells   map[cell]samples
}

type (
	row  struct{ heading, name string }
	cell struct {
		row
		column string
	}
)

func newSheet(columns []string) *sheet { return &sheet{columns: columns, cells: map[cell]samples{}} }

func (s *sheet) add(c cell, figure float64) {
	if !slices.Contains(s.rows, c.row) {
		s.rows = append(s.rows, c.row)
	}
	s.cells[c] = append(s.cells[c], figure)
}

// print writes one table of medians, with each heading as a row.
func (s *sheet) print() {
	table := [][]string{append([]string{"ms, unless the row names a unit"}, s.columns...)}
	for i, r := range s.rows {
		if i == 0 || r.heading != s.rows[i-1].heading {
			table = append(table, append([]string{"**" + r.heading + "**"}, make([]string, len(s.columns))...))
		}
		line := []string{r.name}
		for _, column := range s.columns {
			line = append(line, number(s.cells[cell{r, column}].median()))
		}
		table = append(table, line)
	}
	printTable(table)
}
