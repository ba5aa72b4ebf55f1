package main

import (
	"fmt"
	"slices"
	"strings"
)

// table holds figures in the order in which they were first taken.
type table struct {
	rows, columns []string
	cells         map[[2]string]string
}

func (t *table) set(row, column, cell string) {
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, column) {
		t.columns = append(t.columns, column)
	}
	t.cells[[2]string{row, column}] = cell
}

func (t *table) String() string {
	lines := []string{"| Measure | " + strings.Join(t.columns, " | ") + " |", "|---|" + strings.Repeat("--:|", len(t.columns))}
	for _, row := range t.rows {
		cells := []string{row}
		for _, column := range t.columns {
			cells = append(cells, t.cells[[2]string{row, column}])
		}
		lines = append(lines, fmt.Sprintf("| %s |", strings.Join(cells, " | ")))
	}
	return strings.Join(lines, "\n")
}
