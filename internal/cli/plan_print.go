package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tradewind/internal/placement"
)

const hoursInMonth = 730

func (r planReport) print(out io.Writer) error {
	var text strings.Builder
	before, after := "now", "plan"
	if len(r.Without) > 0 {
		before, after = "before", "after"
		printWrapped(&text, "", "Without "+english.OxfordWordSeries(r.Without, "and")+":")
		text.WriteString("\n")
	}
	if len(r.Rows) > 0 {
		lines := [][]string{{"pool", "region", "deployment", before, after, "GPUs", "$/hour"}}
		for _, row := range r.Rows {
			lines = append(lines, row.cells())
		}
		printTable(&text, "", 3, lines)
		text.WriteString("\n")
	}
	cost := fmt.Sprintf("$%s an hour, $%s a month", dollarsAndCents(r.HourlyPrice), humanize.FormatFloat("#,###.", r.HourlyPrice*hoursInMonth))
	if r.Start+r.Stop > 0 {
		cost += fmt.Sprintf(" (%s $%s an hour)", before, dollarsAndCents(r.HourlyPriceBefore))
	}
	printWrapped(&text, "Cost:    ", cost)
	printWrapped(&text, "Change:  ", r.change())
	for _, s := range r.Shortfalls {
		text.WriteString("\n")
		printWrapped(&text, "", fmt.Sprintf("%s: %s gets %d of its %s", s.Code, s.Deployment, s.Placed, english.Plural(s.Wanted, "replica", "")))
		printWrapped(&text, "  Limit:  ", s.Reason)
		printWrapped(&text, "  To fit: ", s.Fix)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (r planRow) cells() []string {
	gpus := unknown
	if r.GPUs > 0 {
		gpus = fmt.Sprint(r.GPUs, " ", r.Accelerator)
	}
	return []string{
		r.Pool, cmp.Or(r.Region, unknown), r.Deployment, strconv.Itoa(r.ReplicasBefore), strconv.Itoa(r.Replicas), gpus, dollarsAndCents(r.HourlyPrice),
	}
}

func (r planReport) change() string {
	switch {
	case r.Start > 0 && r.Stop > 0:
		return fmt.Sprintf("start %s, stop %d", english.Plural(r.Start, "replica", ""), r.Stop)
	case r.Start > 0:
		return "start " + english.Plural(r.Start, "replica", "")
	case r.Stop > 0:
		return "stop " + english.Plural(r.Stop, "replica", "")
	}
	return "none"
}

func dollarsAndCents(amount float64) string { return humanize.FormatFloat("#,###.##", amount) }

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
