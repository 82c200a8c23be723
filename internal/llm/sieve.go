package llm

import (
	"bytes"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// SieveOrders tell the sieve in Envoy, which knows no API, what to look for in one stream. A marker counts only
// where a value other than null or "" follows it. Every marker ends in a bare quote or holds a line break, so
// text that a model writes, which is escaped, does not look like one.
type SieveOrders struct {
	// Keep marks usage, and Note, unless it is empty, state that a follow-up may name.
	Keep, Note string
	// Finish marks an end, good or bad. Hide marks a usage line that is to be dropped.
	Finish, Hide []string
	// Hints has a part of each of Finish, which may be empty. Markers that share one are ruled out by one search.
	Hints []string
	// Unfinished is appended to a stream that had no end.
	Unfinished string
}

// SieveNumber is a stream's key in AllSieveOrders.
func SieveNumber(endpoint Endpoint, hideUsage bool) int {
	if hideUsage {
		return int(NumEndpoints + endpoint)
	}
	return int(endpoint)
}

// AllSieveOrders yields the orders for every kind of stream, by number.
func AllSieveOrders() iter.Seq2[int, SieveOrders] {
	cut := Errorf(http.StatusBadGateway, CodeBackendFailed, "The backend ended the stream before the answer was finished.")
	return func(yield func(int, SieveOrders) bool) {
		for endpoint := range NumEndpoints {
			orders := SieveOrders{
				Keep: usageMarker, Finish: slices.Concat(endings[endpoint].finished, endings[endpoint].failed), Unfinished: cut.Event(endpoint),
			}
			for _, marker := range orders.Finish {
				orders.Hints = append(orders.Hints, hintIn(marker))
			}
			if endpoint == Responses {
				orders.Note = encryptedKey + ":"
			}
			hiding := orders
			hiding.Hide = []string{`"choices":[]`, `"choices": []`, `"choices":null`}
			if !yield(SieveNumber(endpoint, false), orders) || !yield(SieveNumber(endpoint, true), hiding) {
				return
			}
		}
	}
}

// hintIn prefers a rare first letter, at each of which a search has to stop.
func hintIn(marker string) string {
	for _, hint := range []string{"[DONE]", `rror"`} {
		if strings.Contains(marker, hint) {
			return hint
		}
	}
	return ""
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
