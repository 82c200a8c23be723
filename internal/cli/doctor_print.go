package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/jedib0t/go-pretty/v6/text"

	"tradewind/internal/collector"
)

var gradeMarks = map[collector.Grade]string{collector.Passed: "ok", collector.Warned: "WARN", collector.Failed: "FAIL", collector.Unknown: "?"}

// count is of the backends that have a finding of the grade.
func (r doctorReport) count(grade collector.Grade) (backends int) {
	for _, checkup := range r.Backends {
		if checkup.Has(grade) {
			backends++
		}
	}
	return backends
}

func (r doctorReport) text() string {
	var out strings.Builder
	for _, checkup := range r.Backends {
		hangAfter(&out, checkup.Backend+"  ", checkup.URL)
		for _, finding := range checkup.Findings {
			label, detail := fmt.Sprintf("  %-4s  %-7s  ", gradeMarks[finding.Result], finding.Check), finding.Detail
			if finding.Model != "" {
				detail = finding.Model + ": " + detail
			}
			hangAfter(&out, label, detail)
			hangAfter(&out, strings.Repeat(" ", len(label)), finding.Advice)
		}
		out.WriteByte('\n')
	}
	if r.PaidRequestsLeftOut > 0 {
		fmt.Fprintf(&out, "No model was called. --yes allows %s of a few tokens.\n", english.Plural(r.PaidRequestsLeftOut, "paid request", ""))
	}
	if r.count(collector.Failed) == 0 {
		fmt.Fprintf(&out, "%s checked: none failed, %d with a warning.\n", english.Plural(len(r.Backends), "backend", ""), r.count(collector.Warned))
	}
	return out.String()
}

// hangAfter wraps words at 80 columns, in a column of their own to the right of label.
func hangAfter(out *strings.Builder, label, words string) {
	for line := range strings.Lines(text.WrapSoft(words, 80-len(label))) {
		fmt.Fprintln(out, label+strings.TrimRight(line, " \n"))
		label = strings.Repeat(" ", len(label))
	}
}
