package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

const (
	terminalWidth = 80
	columnGap     = "  "
	unknown       = "-"
)

// printTable takes the first of lines as the header. The first names columns hold words, and the rest figures.
func printTable(out io.Writer, indent string, names int, lines [][]string) {
	grid := table.NewWriter()
	style := table.StyleDefault
	style.Options, style.Box.PaddingLeft, style.Box.PaddingRight = table.OptionsNoBordersAndSeparators, "", columnGap
	grid.SetStyle(style)
	grid.SuppressTrailingSpaces()
	grid.SetColumnConfigs(fitColumns(lines, names, terminalWidth-len(indent)))
	for i, cells := range lines {
		row := make(table.Row, len(cells))
		for column, cell := range cells {
			if row[column] = cell; i == 0 {
				row[column] = strings.ToUpper(cell)
			}
		}
		grid.AppendRow(row)
	}
	fmt.Fprintln(out, indent+strings.ReplaceAll(grid.Render(), "\n", "\n"+indent))
}

// fitColumns narrows the widest of the first names columns, which then wraps, until the table fits in room.
func fitColumns(lines [][]string, names, room int) (columns []table.ColumnConfig) {
	widths := make([]int, len(lines[0]))
	for _, cells := range lines {
		for i, cell := range cells {
			widths[i] = max(widths[i], text.StringWidth(cell))
		}
	}
	excess := len(columnGap)*(len(widths)-1) - room
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		widths[slices.Index(widths, slices.Max(widths[:names]))]--
	}
	for i, width := range widths {
		column := table.ColumnConfig{Number: i + 1, WidthMax: max(width, 2)}
		if i >= names {
			column.Align = text.AlignRight
		}
		columns = append(columns, column)
	}
	return columns
}

// withoutEmptyColumns drops each column after the first kept that has no figure below its header.
func withoutEmptyColumns(lines [][]string, kept int) [][]string {
	for column := len(lines[0]) - 1; column >= kept; column-- {
		if !slices.ContainsFunc(lines[1:], func(cells []string) bool { return cells[column] != unknown }) {
			for i := range lines {
				lines[i] = slices.Delete(lines[i], column, column+1)
			}
		}
	}
	return lines
}

// printWrapped breaks a line between words, and indents what follows under its first word. A longer word, such
// as a path, stays whole.
func printWrapped(out io.Writer, prefix, line string) {
	words := strings.Split(strings.Map(harmless, line), " ")
	current := prefix + words[0]
	for _, word := range words[1:] {
		if text.StringWidth(current+" "+word) <= terminalWidth {
			current += " " + word
			continue
		}
		fmt.Fprintln(out, current)
		current = strings.Repeat(" ", max(len(prefix), 4)) + word
	}
	fmt.Fprintln(out, current)
}

// harmless keeps text from a backend or a client from steering the terminal.
func harmless(c rune) rune {
	if unicode.IsControl(c) {
		return ' '
	}
	return c
}

// printSection puts label before the first of lines only.
func printSection(out io.Writer, label string, lines ...string) {
	for _, line := range lines {
		printWrapped(out, fmt.Sprintf("%-11s", label), line)
		label = ""
	}
}

func percent(ratio float64) string { return fmt.Sprintf("%.0f%%", ratio*100) }

func age(seconds float64) string {
	return (time.Duration(seconds) * time.Second).String()
}

func brief(seconds float64) string {
	switch {
	case seconds < 1:
		return fmt.Sprintf("%.0fms", seconds*1000)
	case seconds < 10:
		return fmt.Sprintf("%.1fs", seconds)
	default:
		return age(seconds)
	}
}

// orUnknown shows a figure that is zero until it is known.
func orUnknown(figure float64, show func(float64) string) string {
	if figure == 0 {
		return unknown
	}
	return show(figure)
}

// smallDollars shows one request's cost to three digits, without an exponent.
func smallDollars(usd float64) string {
	if usd <= 0 {
		return "$0"
	}
	return fmt.Sprintf("$%.*f", min(max(2-int(math.Floor(math.Log10(usd))), 2), 9), usd)
}

// repeat does step now and then after each interval, until it fails or ctx ends.
func repeat(ctx context.Context, interval time.Duration, step func() error) error {
	for ticks := time.Tick(interval); ; {
		if err := step(); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
