package llm

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// SieveOrders tells the sieve in Envoy, which knows no API, what to look for in one stream. A marker counts only
// where a value other than null or "" follows it. Every marker ends in a bare quote or holds a line break, so
// text that a model writes, which is escaped, does not look like one.
func SieveOrders(endpoint Endpoint, hideUsage bool) map[string]any {
	cut := Errorf(http.StatusBadGateway, CodeBackendFailed, "The backend ended the stream before the answer was finished.")
	var finish []any
	for _, marker := range slices.Concat(endings[endpoint].finished, endings[endpoint].failed) {
		finish = append(finish, marker)
	}
	orders := map[string]any{"keep": usageMarker, "finish": finish, "unfinished": cut.Event(endpoint)}
	if endpoint == Responses {
		orders["note"] = encryptedKey + ":"
	}
	if hideUsage {
		orders["hide"] = []any{`"choices":[]`, `"choices": []`, `"choices":null`}
	}
	return orders
}

type ending struct{ finished, failed []string }

var chatEnding = ending{
	finished: []string{`finish_reason":`, "[DONE]\n", "[DONE]\r"},
	failed:   []string{`"error":`, `object":"error"`, `object": "error"`},
}

var endings = [NumEndpoints]ending{
	Chat:        chatEnding,
	Completions: chatEnding,
	// These events repeat the request's tool schemas, where any key may stand, so only types are markers.
	Responses: {
		finished: []string{`response.completed"`, `response.incomplete"`},
		failed:   []string{`response.failed"`, `type":"error"`, `type": "error"`},
	},
	Messages: {finished: []string{`message_stop"`}, failed: []string{`"error":`}},
}

// JudgeSifted reads what the sieve set aside: pieces that each start at a marker, with usage in the stream's order.
func JudgeSifted(endpoint Endpoint, pieces [][]byte) (usage Usage, failed bool) {
	for _, piece := range pieces {
		usage.Read(piece)
		for _, marker := range endings[endpoint].failed {
			// In a completion's logprobs, a token can be the key of a number.
			value, found := bytes.CutPrefix(piece, []byte(marker))
			failed = failed || found && gjson.ParseBytes(value[:min(len(value), 4)]).Type != gjson.Number
		}
	}
	return usage, failed
}
