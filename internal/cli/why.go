package cli

import (
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tradewind/internal/inquiry"
	"tradewind/internal/llm"
	"tradewind/internal/recent"
)

func newWhyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "why REQUEST_ID", Short: "Show each attempt of a recent request", Args: cobra.ExactArgs(1),
		Long:    "Ask every extproc what became of a request: where each attempt went, why, and\nhow it ended. REQUEST_ID is the reply's x-request-id header.",
		Example: "  tradewind why 6f1c2b9e-3a4d-4c57-9e0b-8d2f7a1b5c33",
	}
	return adminCommand(cmd, func(call adminCall) error {
		var story inquiry.Story
		if err := call.Get(cmd.Context(), "why", url.Values{"id": call.args}, &story); err != nil {
			return err
		}
		if err := call.print(story, func(out io.Writer) { printStory(out, &story) }); err != nil || len(story.Attempts) > 0 {
			return err
		}
		return fmt.Errorf("no extproc remembers the request (%d asked)\n%s", story.Asked, forgotten)
	})
}

const forgotten = "It may be too old, or its extproc may have stopped. No extproc sees a request\n" +
	"that Envoy refuses by itself, as for a wrong key."

// detailInWords undoes the way in which Envoy keeps spaces out of a response code detail.
var detailInWords = strings.NewReplacer("_", " ", "{", ": ", "|", ", ", "}", "")

var outcomeMeanings = map[string]string{
	llm.Success.String():       "answered",
	llm.CallersFault.String():  "refused the request as faulty",
	llm.DoesNotFit.String():    "found the prompt too long",
	llm.NotFound.String():      "has no such model or endpoint",
	llm.RejectsUsage.String():  "refused stream_options",
	llm.Throttled.String():     "was rate limited",
	llm.Busy.String():          "was busy",
	llm.NoMoney.String():       "is out of credit",
	llm.Misconfigured.String(): "refused the gateway's key or URL",
	llm.Broken.String():        "failed",
	llm.Cut.String():           "broke off its stream",
	llm.ClientLeft.String():    "was still working when the client left",
}

func printStory(out io.Writer, story *inquiry.Story) {
	number := 0
	for i, a := range story.Attempts {
		// A client may send one id with several requests.
		if number++; i == 0 || a.Number == 1 {
			number = 1
			printWrapped(out, "", describeRequest(&a))
		}
		number = max(number, a.Number)
		prefix := fmt.Sprintf("%3d. ", number)
		for _, line := range describeAttempt(&a) {
			printWrapped(out, prefix, line)
			prefix = strings.Repeat(" ", len(prefix))
		}
	}
	if len(story.Unheard) > 0 {
		printWrapped(out, "", "These extprocs could not be asked, and may know more: "+strings.Join(story.Unheard, ", "))
	}
}

func describeRequest(a *recent.Attempt) string {
	line := a.Started.Local().Format(time.DateTime+".000 MST") + ": a request"
	if a.Stream {
		line = strings.TrimSuffix(line, "request") + "stream"
	}
	if a.Model != "" {
		line += fmt.Sprintf(" for %s (%s)", a.Model, a.Endpoint)
	}
	if a.Tenant != "" {
		line += " from " + a.Tenant
	}
	return line
}

func describeAttempt(a *recent.Attempt) (lines []string) {
	switch end := a.End; {
	case end != nil:
		line := fmt.Sprintf("%s %s after %s", a.Backend, outcomeMeanings[end.Outcome], brief(end.Total))
		if end.Status > 0 {
			line += fmt.Sprintf(", with status %d", end.Status)
		}
		if end.Detail != "" {
			line += " (Envoy: " + detailInWords.Replace(end.Detail) + ")"
		}
		if lines = append(lines, line); end.InputTokens > 0 {
			lines = append(lines, describeUsage(end))
		}
	case a.Backend != "":
		lines = append(lines, a.Backend+" has it, and no extproc has heard of its end")
	}
	if a.Pick != nil {
		lines = append(lines, describePick(a))
	} else if a.Unpicked {
		lines = append(lines, "routed by Envoy's own weights, with no extproc's pick")
	}
	if a.Refusal != nil {
		lines = append(lines, "the gateway refused it with "+describeRefusal(a.Refusal))
	}
	return lines
}

func describeUsage(end *recent.End) string {
	line := fmt.Sprintf("%d tokens in", end.InputTokens)
	if end.CachedTokens > 0 {
		line += fmt.Sprintf(" (%d cached)", end.CachedTokens)
	}
	if line += fmt.Sprintf(" and %d out, for %s", end.OutputTokens, smallDollars(end.Cost)); end.Estimated {
		line += " (estimated)"
	}
	if end.FirstToken > 0 {
		line += "; first token after " + brief(end.FirstToken)
	}
	return line
}

func describePick(a *recent.Attempt) string {
	p := a.Pick
	line := fmt.Sprintf("%s chose it among %d", p.Strategy, p.Among)
	if p.LastResort {
		line = "a last resort for " + a.Model
	} else if p.Among == 1 {
		line = "the only sound backend of " + a.Model + " with room"
	}
	if line += fmt.Sprintf(", with %d in flight", p.InFlight); p.Forecast > 0 && a.Stream {
		line += ", expecting a token in " + brief(p.Forecast)
	}
	if p.Queued >= 0.001 {
		line += ", after a wait of " + brief(p.Queued)
	}
	return line + " (extproc " + p.Extproc + ")"
}
