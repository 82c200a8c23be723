//go:build bench || chaos || soak

package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// table is printed as Markdown, padded so that it reads well in a terminal too.
type table struct {
	title string
	rows  [][]string
}

func newTable(title string, header ...string) *table { return &table{title, [][]string{header}} }

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		switch value := cell.(type) {
		case int:
			row[i] = humanize.Comma(int64(value))
		case time.Duration:
			row[i] = humanize.CommafWithDigits(float64(value.Round(100*time.Microsecond))/float64(time.Millisecond), 1) + " ms"
		default:
			row[i] = strings.NewReplacer("|", `\|`, "\n", " ").Replace(fmt.Sprint(value))
		}
	}
	t.rows = append(t.rows, row)
}

func (t *table) print() {
	widths := make([]int, len(t.rows[0]))
	rule := make([]string, len(widths))
	for column := range widths {
		for _, row := range t.rows {
			widths[column] = max(widths[column], utf8.RuneCountInString(row[column]), 3)
		}
		rule[column] = strings.Repeat("-", widths[column])
	}
	fmt.Printf("\n%s\n\n", t.title)
	for _, row := range slices.Insert(slices.Clone(t.rows), 1, rule) {
		for column, cell := range row {
			fmt.Printf("| %-*s ", widths[column], cell)
		}
		fmt.Println("|")
	}
}

// target fails the test unless it is met, and returns the word for a table's last column.
func target(t *testing.T, met bool, format string, args ...any) string {
	t.Helper()
	if met {
		return "met"
	}
	t.Errorf("missed: "+format, args...)
	return "MISSED"
}

func ratio(part, whole int) float64 { return float64(part) / float64(whole) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// quantile is by nearest rank, so it is always a value that was seen. It is zero for no values.
func quantile(values []time.Duration, q float64) time.Duration {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[max(int(math.Ceil(q*float64(len(values))))-1, 0)]
}
