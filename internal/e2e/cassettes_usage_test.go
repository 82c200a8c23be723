//go:build cassettes || llama

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
)

// replyDocuments is a plain reply, or the data of each event of a stream.
func replyDocuments(body string) (documents []string) {
	if gjson.Valid(body) {
		return []string{body}
	}
	for line := range strings.Lines(body) {
		if event, isData := strings.CutPrefix(line, "data:"); isData {
			documents = append(documents, event)
		}
	}
	return documents
}

// statedUsage reads the counts of a whole reply from where each API documents them. It shares nothing with
// the gateway's reader, which searches pieces of text.
func statedUsage(body string) (input, output int64) {
	for _, document := range replyDocuments(body) {
		for _, usage := range gjson.GetMany(document, "usage", "message.usage", "response.usage") {
			sum := func(fields ...string) (total int64) {
				for _, field := range fields {
					total += usage.Get(field).Int()
				}
				return total
			}
			input = max(input, sum("prompt_tokens", "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"))
			output = max(output, sum("completion_tokens", "output_tokens"))
		}
	}
	return input, output
}

func meteredTokens(g *rig.Gateway, model string) (input, output int64) {
	label := fmt.Sprintf("model=%q", model)
	return int64(g.Metric("gen_ai_client_inference_usage_input_tokens_total", label)), int64(g.Metric("gen_ai_client_inference_usage_output_tokens_total", label))
}

// expectMetered checks the count of a model that has had one request.
func expectMetered(t *testing.T, g *rig.Gateway, model string, wantInput, wantOutput int64) {
	t.Helper()
	var input, output int64
	defer func() {
		if t.Failed() {
			t.Logf("metered %d input and %d output tokens", input, output)
		}
	}()
	rig.Eventually(t, fmt.Sprintf("%d input and %d output tokens are metered", wantInput, wantOutput), func() bool {
		input, output = meteredTokens(g, model)
		return input == wantInput && output == wantOutput
	})
}
