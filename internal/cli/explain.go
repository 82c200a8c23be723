package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tradewind/internal/inquiry"
	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/status"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain MODEL", Short: "Show where a request would go now, and why", Args: cobra.ExactArgs(1),
		Long: "Have a running extproc rehearse a request, and show each backend's chance, cost\n" +
			"and score, or why it is ruled out. Nothing is sent to a backend.",
		Example: "  tradewind explain gpt-oss-120b\n  tradewind explain gpt-oss-120b --tenant acme --input 50000 --needs tools",
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	texts := map[string]*string{
		"tenant":   flags.String("tenant", "", "the caller's `NAME`, if the config has tenants"),
		"scope":    flags.String("scope", "", "the `SCOPE` in its x-tradewind-scope header"),
		"priority": flags.String("priority", "", "the `LEVEL` in its x-tradewind-priority header"),
		"endpoint": flags.String("endpoint", "chat", "its endpoint's `NAME`, as in the config"),
		"needs":    flags.String("needs", "", "a `LIST` of vision, audio, tools and json_schema"),
		"region":   flags.String("region", "", "the `NAME` of the gateway's region"),
	}
	input := flags.Int("input", inquiry.DefaultInputTokens, "`TOKENS` in the prompt")
	output := flags.Int("output", 0, "`TOKENS` in the answer, in place of the model's usual")
	plain := flags.Bool("plain", false, "ask for a plain reply in place of a stream")
	return adminCommand(cmd, func(call adminCall) error {
		query := url.Values{
			"model": call.args, "input_tokens": {strconv.Itoa(*input)}, "output_tokens": {strconv.Itoa(*output)}, "stream": {strconv.FormatBool(!*plain)},
		}
		for name, value := range texts {
			query.Set(name, *value)
		}
		var explained inquiry.Explained
		if err := call.Get(cmd.Context(), "explain", query, &explained); err != nil {
			return err
		}
		return call.print(explained, func(out io.Writer) { printExplanation(out, &explained, query.Get("tenant")) })
	})
}

var scoreMeanings = map[routing.Strategy]string{
	routing.Adaptive: "its price, plus the cost of crowding it and of missing the SLO, in typical prices and negated. The highest wins.",
	routing.Score:    "price, latency and reliability, each from 0 for the worst to 1 for the best, and weighted. The draw is in proportion to it.",
	routing.Argmin:   "price and latency, each from 0 for the best to 1 for the worst, weighted and negated. The highest wins.",
	routing.Utility:  "speed and success, less price times what thrift there is room for. The highest wins.",
	routing.Weighted: "the target's weight. The draw is in proportion to it.",
}

func printExplanation(out io.Writer, e *inquiry.Explained, tenant string) {
	if e.Model != "" {
		printWrapped(out, "", fmt.Sprintf("%s (%s), in scope %s, for %.0f tokens in and %.0f out", e.Model, e.Strategy, e.Scope, e.InputTokens, e.OutputTokens))
		printCandidates(out, e)
		fmt.Fprintln(out)
	}
	switch {
	case e.Refusal != nil:
		printSection(out, "Result", "refused with "+describeRefusal(e.Refusal))
		if e.Model == "" && tenant == "" && e.Refusal.Code == llm.CodeForbidden {
			printSection(out, "", "The config has tenants, so name one with --tenant.")
		}
	case e.Waits:
		printSection(out, "Result", "it would wait for room, and get 429 if none came")
	case len(e.Candidates) > 0 && e.Candidates[0].Chance == 1:
		printSection(out, "Result", "it would go to "+e.Candidates[0].Backend)
	case len(e.Candidates) > 0:
		printSection(out, "Result", "it would most likely go to "+e.Candidates[0].Backend)
	}
	if len(e.Candidates) > 0 && e.Candidates[0].Score != nil && e.Candidates[0].Model == e.Model {
		printSection(out, "Score", scoreMeanings[e.Strategy])
	}
	printSection(out, "Asked", "extproc "+e.Extproc.Name+status.InRegion(e.Extproc.Region))
}

func printCandidates(out io.Writer, e *inquiry.Explained) {
	names := distinctNames(e.Candidates, func(c routing.Candidate) (string, string) { return c.Backend, cmp.Or(c.BackendModel, c.Model) })
	lines := [][]string{{"backend     ", "chance", "cost", "score", "ttft", "success", "load"}}
	for i, c := range e.Candidates {
		chance, score := percent(c.Chance), unknown
		if c.Excluded {
			chance = "never"
		}
		if c.Score != nil {
			score = strconv.FormatFloat(*c.Score, 'f', 3, 64)
		}
		lines = append(lines, []string{
			names[i], chance, smallDollars(c.Cost), score, orUnknown(c.FirstToken, brief), percent(c.Success), strconv.Itoa(c.InFlight),
		})
	}
	printTable(out, "  ", 1, withoutEmptyColumns(lines, 3))
	for i, c := range e.Candidates {
		if c.Excluded {
			printWrapped(out, "  ", names[i]+": ruled out as a backend "+c.Reason)
		} else if c.Reason != "" {
			printWrapped(out, "  ", names[i]+": "+c.Reason)
		}
	}
}

func describeRefusal(r *routing.Refused) string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.Status, r.Code, r.Message), ": ")
}
