package cli

import (
	"encoding/csv"
	"strings"
	"testing"
	"unicode/utf8"

	"tradewind/internal/spend"
)

func reportOf(by []string, names ...string) *spend.Report {
	figures := spend.Row{Attempts: 12345678, EstimatedAttempts: 3, InputTokens: 9_870_000_000, OutputTokens: 999, USD: 12345.678, EstimatedUSD: 0.01}
	report := &spend.Report{By: by, Total: figures}
	for _, name := range names {
		row := figures
		row.Group = map[string]string{}
		for _, dimension := range by {
			row.Group[dimension] = name
		}
		report.Rows = append(report.Rows, row)
	}
	return report
}

func TestTheCostTableFitsATerminal(t *testing.T) {
	for count := range len(spend.Dimensions) + 1 {
		var out strings.Builder
		printCostTable(&out, reportOf(spend.Dimensions[:count], "short", strings.Repeat("long", 30)))
		for line := range strings.Lines(out.String()) {
			if utf8.RuneCountInString(line) > terminalWidth+len("\n") {
				t.Errorf("too wide: %q", line)
			}
		}
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), "12345678 9.8G 999 12345.6780 1%") {
			t.Errorf("the figures are missing from\n%s", out.String())
		}
	}
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		`=HYPERLINK("x","y")`: `'=HYPERLINK("x","y")`, "-1": "'-1", "@a": "'@a", "007": "'007", "1e5": "'1e5", "a,b": "a,b", "": "",
	} {
		var out strings.Builder
		if err := printCostCSV(&out, reportOf([]string{"model"}, name)); err != nil {
			t.Fatal(err)
		}
		if records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll(); err != nil || records[1][0] != want || records[1][7] != "12345.678" {
			t.Errorf("want %q, got %q and error %v", want, records, err)
		}
	}
}
