package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tradewind/internal/spend"
)

func newCostCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cost", Short: "Show what was spent, and how much of that is estimated", Args: cobra.NoArgs}
	by := cmd.Flags().String("by", spend.DefaultBy, "`COLUMNS` to group by: any of "+strings.Join(spend.Dimensions, ","))
	since := cmd.Flags().String("since", spend.DefaultSince, "`WHEN` to count from: a length such as 24h or 30d, or a UTC date")
	asCSV := cmd.Flags().Bool("csv", false, "print the answer as CSV")
	cmd = adminCommand(cmd, func(call adminCall) error {
		var report spend.Report
		if err := call.Get(cmd.Context(), "cost", url.Values{"by": {*by}, "since": {*since}}, &report); err != nil {
			return err
		}
		if report.Warning != "" && !call.asJSON {
			printWrapped(cmd.ErrOrStderr(), "", report.Warning)
		}
		if *asCSV {
			return printCostCSV(cmd.OutOrStdout(), &report)
		}
		return call.print(report, func(out io.Writer) { printCostTable(out, &report) })
	})
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

func printCostTable(out io.Writer, report *spend.Report) {
	fmt.Fprintf(out, "Spend since %s UTC\n", report.Since.Format("2006-01-02 15:04"))
	names := report.By
	if len(names) == 0 {
		names = []string{""}
	}
	lines := [][]string{append(slices.Clone(names), "attempts", "in", "out", "usd", "est.")}
	if len(report.By) > 0 {
		for _, row := range report.Rows {
			var cells []string
			for _, name := range names {
				cells = append(cells, cmp.Or(row.Group[name], unknown))
			}
			lines = append(lines, append(cells, costFigures(row)...))
		}
	}
	total := make([]string, len(names))
	total[0] = "total"
	lines = append(lines, append(total, costFigures(report.Total)...))

	printTable(out, "", len(names), lines)
	if report.Total.EstimatedAttempts > 0 {
		printWrapped(out, "", fmt.Sprintf("$%s is estimated: usage was missing from %d of the attempts.",
			dollars(report.Total.EstimatedUSD), report.Total.EstimatedAttempts))
	}
}

func costFigures(row spend.Row) []string {
	estimated := unknown
	if row.EstimatedUSD > 0 {
		// Rounded up, so that a small part does not pass for none.
		estimated = fmt.Sprintf("%.0f%%", math.Ceil(100*(row.EstimatedUSD/row.USD)))
	}
	return []string{strconv.FormatInt(row.Attempts, 10), tokenCount(row.InputTokens), tokenCount(row.OutputTokens), dollars(row.USD), estimated}
}

func tokenCount(tokens int64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(tokens), 1, ""), " ", "")
}

// dollars never shows a cost as zero.
func dollars(usd float64) string {
	if usd > 0 && usd < 0.0001 {
		return "<0.0001"
	}
	return strconv.FormatFloat(usd, 'f', 4, 64)
}

func printCostCSV(out io.Writer, report *spend.Report) error {
	records := [][]string{append(slices.Clone(report.By),
		"attempts", "estimated_attempts", "input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "usd", "estimated_usd")}
	for _, row := range report.Rows {
		var cells []string
		for _, name := range report.By {
			cell := row.Group[name]
			if name != "day" && name != "hour" {
				cell = asSpreadsheetText(cell)
			}
			cells = append(cells, cell)
		}
		for _, count := range []int64{row.Attempts, row.EstimatedAttempts, row.InputTokens, row.CachedTokens, row.CacheWriteTokens, row.OutputTokens} {
			cells = append(cells, strconv.FormatInt(count, 10))
		}
		records = append(records, append(cells, strconv.FormatFloat(row.USD, 'f', -1, 64), strconv.FormatFloat(row.EstimatedUSD, 'f', -1, 64)))
	}
	return csv.NewWriter(out).WriteAll(records)
}

// asSpreadsheetText puts an apostrophe before a name that a spreadsheet would run as a formula, or read as a number or a date.
func asSpreadsheetText(name string) string {
	if strings.IndexAny(strings.TrimSpace(name), "=+-@.'0123456789") == 0 {
		return "'" + name
	}
	return name
}
