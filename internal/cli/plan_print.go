package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tradewind/internal/placement"
)

const hoursInMonth = 730

func (r planReport) print(out io.Writer) error {
	var text strings.Builder
	before, columns := "now", "NOW\tPLAN"
	if len(r.Without) > 0 {
		before, columns = "before", "BEFORE\tAFTER"
		fmt.Fprintf(&text, "Without %s:\n\n", english.OxfordWordSeries(r.Without, "and"))
	}
	if len(r.Rows) > 0 {
		r.printTable(&text, columns)
	}
	fmt.Fprintf(&text, "Cost:    $%s an hour, $%s a month", dollarsAndCents(r.HourlyPrice), humanize.FormatFloat("#,###.", r.HourlyPrice*hoursInMonth))
	if r.Start+r.Stop == 0 {
		text.WriteString("\nChange:  none\n")
	} else {
		fmt.Fprintf(&text, " (%s $%s an hour)\nChange:  start %s, stop %d\n",
			before, dollarsAndCents(r.HourlyPriceBefore), english.Plural(r.Start, "replica", ""), r.Stop)
	}
	for _, s := range r.Shortfalls {
		fmt.Fprintf(&text, "\n%s: %s gets %d of its %s\n  Limit:  %s\n  To fit: %s\n",
			s.Code, s.Deployment, s.Placed, english.Plural(s.Wanted, "replica", ""), clauseByLine(s.Reason), clauseByLine(s.Fix))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (r planReport) printTable(text *strings.Builder, columns string) {
	width := len("$/HOUR")
	for _, row := range r.Rows {
		width = max(width, len(dollarsAndCents(row.HourlyPrice)))
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "POOL\tREGION\tDEPLOYMENT\t%s\tGPUS\t%*s\n", columns, width, "$/HOUR")
	for _, row := range r.Rows {
		gpus := "-"
		if row.GPUs > 0 {
			gpus = fmt.Sprint(row.GPUs, " ", row.Accelerator)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%s\t%*s\n",
			row.Pool, cmp.Or(row.Region, "-"), row.Deployment, row.ReplicasBefore, row.Replicas, gpus, width, dollarsAndCents(row.HourlyPrice))
	}
	_ = table.Flush() // A strings.Builder can't fail.
	text.WriteString("\n")
}

func dollarsAndCents(amount float64) string { return humanize.FormatFloat("#,###.##", amount) }

func clauseByLine(sentence string) string {
	return strings.ReplaceAll(sentence, ", and ", ",\n          and ")
}

// exhausted is the command's error when some replica has no place.
func (r planReport) exhausted() error {
	missing := 0
	for _, s := range r.Shortfalls {
		missing += s.Wanted - s.Placed
	}
	if missing == 0 {
		return nil
	}
	return fmt.Errorf("%s: no place for %s", placement.ResourceExhausted, english.Plural(missing, "replica", ""))
}
