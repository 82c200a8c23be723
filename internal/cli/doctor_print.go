package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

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
		printWrapped(&out, checkup.Backend+"  ", checkup.URL)
		for _, finding := range checkup.Findings {
			label, detail := fmt.Sprintf("  %-4s  %-7s  ", gradeMarks[finding.Result], finding.Check), finding.Detail
			if finding.Model != "" {
				detail = finding.Model + ": " + detail
			}
			printWrapped(&out, label, detail)
			if finding.Advice != "" {
				printWrapped(&out, strings.Repeat(" ", len(label)), finding.Advice)
			}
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
