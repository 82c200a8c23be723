package llm

import (
	"net/http"

	"github.com/tidwall/gjson"
)

// JudgeReply reads a whole plain reply that came with a 2xx status, which does not prove that it is an answer.
func JudgeReply(body []byte) (Usage, Failure) {
	var usage, problem span
	err := eachMember(body, 0, func(key []byte, value span) error {
		switch string(key) {
		case "usage":
			usage = value
		case "error":
			problem = value
		}
		return nil
	})
	if err != nil {
		return Usage{}, Failure{Class: Broken, Status: http.StatusBadGateway, Message: "the reply is not a whole JSON object"}
	}
	if isSet(gjson.ParseBytes(problem.in(body))) {
		return Usage{}, classifyEmbedded(gjson.ParseBytes(body))
	}
	var counts Usage
	counts.readObject(usage.in(body))
	return counts, Failure{}
}
