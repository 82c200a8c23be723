//go:build cassettes

package e2e

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
)

// cassettePrice has a different prime for each rate, so that no token can be charged at another's unnoticed.
const cassettePrice = "{input: 7, cached: 2, cache_write: 11, output: 29, request: 0.003}"

// statedCost works a reply's cost out from its usage as each API documents it, with none of the gateway's code.
func statedCost(body string) float64 {
	latest := map[string]float64{}
	for _, document := range replyDocuments(body) {
		for _, usage := range gjson.GetMany(document, "usage", "message.usage", "response.usage", "x_groq.usage") {
			for name, value := range usage.Map() {
				latest[name] = value.Num
				for detail, count := range value.Map() {
					latest[name+"."+detail] = count.Num
				}
			}
		}
	}
	// OpenAI's cached tokens are part of the prompt's count, and Anthropic's are beside it.
	read := latest["prompt_tokens_details.cached_tokens"] + latest["input_tokens_details.cached_tokens"] + latest["cached_tokens"]
	written := latest["prompt_tokens_details.cache_write_tokens"] + latest["input_tokens_details.cache_write_tokens"]
	fresh := latest["prompt_tokens"] + latest["input_tokens"] - read - written
	if fresh < 0 {
		fresh += read // The Grok recording has 7 prompt tokens and 161 cached.
	}
	read, written = read+latest["cache_read_input_tokens"], written+latest["cache_creation_input_tokens"]
	return (7*fresh+2*read+11*written+29*(latest["completion_tokens"]+latest["output_tokens"]))/1e6 + 0.003
}

// expectCassetteCost checks the cost of a model that has had one request.
func expectCassetteCost(t *testing.T, g *rig.Gateway, label string, c cassette) {
	t.Helper()
	cost := func(usage string) float64 { return g.Metric("tradewind_cost_usd_total", label, usage) }
	if c.status != http.StatusOK {
		expectDollars(t, "a refusal", 0, cost(""))
		return
	}
	rig.Eventually(t, "the reply is charged", func() bool { return cost("") > 0 })
	if c.hasUsage {
		expectDollars(t, "the reported cost", statedCost(c.body), cost(`usage="reported"`))
		expectDollars(t, "the estimated cost", 0, cost(`usage="estimated"`))
	} else if cost(`usage="reported"`) != 0 || cost(`usage="estimated"`) <= 0.003 {
		t.Errorf("a reply without usage cost $%v, of which $%v is estimated", cost(""), cost(`usage="estimated"`))
	}
}
