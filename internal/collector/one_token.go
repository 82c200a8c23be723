package collector

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/spend"
	"tradewind/internal/wire"
)

const (
	maxInferenceReply = 1 << 20
	greeting          = `"messages":[{"role":"user","content":"Hi"}]`
)

type shape struct {
	endpoint llm.Endpoint
	// fields is the body, less the model.
	fields string
}

// shapes holds the smallest request to each endpoint, in order of preference.
var shapes = []shape{
	// A server that did not know the newer max_completion_tokens would ignore it and write a whole answer.
	{llm.Chat, greeting + `,"max_tokens":1`},
	{llm.Messages, greeting + `,"max_tokens":1`},
	// Responses refuses a limit below 16.
	{llm.Responses, `"input":"Hi","max_output_tokens":16,"store":false`},
	{llm.Completions, `"prompt":"Hi","max_tokens":1`},
	{llm.Embeddings, `"input":"Hi"`},
}

// completionLimitShape is for OpenAI's reasoning models, which refuse max_tokens.
var completionLimitShape = shape{llm.Chat, greeting + `,"max_completion_tokens":1`}

func smallestRequest(endpoints llm.EndpointSet) (s shape, found bool) {
	for _, s := range shapes {
		if endpoints.Has(s.endpoint) {
			return s, true
		}
	}
	return shape{}, false
}

func (s shape) body(model string) []byte {
	return fmt.Appendf(nil, `{"model":%s,%s}`, llm.Quote(model), s.fields)
}

func (s shape) needsCompletionLimit(refusal result) bool {
	return s == shapes[0] && refusal.status == http.StatusBadRequest && bytes.Contains(refusal.body, []byte("max_completion_tokens"))
}

type outcome uint8

const (
	answered outcome = iota
	failed
	// inconclusive says nothing of the target's health: it was busy, or the probe did not suit it.
	inconclusive
	// abandoned was cut short by a reload, a lost lease or a stop, and may have been billed.
	abandoned
)

func (o outcome) String() string {
	return [...]string{"answered", "failed", "inconclusive", "abandoned"}[o]
}

type verdict struct {
	outcome outcome
	problem string
	took    time.Duration
}

func (p *inferenceProber) requestOneToken(ctx context.Context) verdict {
	s, found := smallestRequest(p.spec.backend.Endpoints)
	if !found {
		return verdict{outcome: inconclusive, problem: "the backend has no endpoint that runs a model"}
	}
	if s.endpoint == llm.Chat && p.history.needsCompletionLimit {
		s = completionLimitShape
	}
	r, took := p.post(ctx, s)
	// A refused request is not billed, so asking again is no second paid probe.
	if s.needsCompletionLimit(r) {
		p.history.needsCompletionLimit = true
		r, took = p.post(ctx, completionLimitShape)
	}
	v := judge(r)
	v.took = took
	return v
}

// post leaves connecting out of the time, because Envoy's requests find their connections open.
func (p *inferenceProber) post(ctx context.Context, s shape) (result, time.Duration) {
	body := s.body(p.spec.backendModel)
	start := time.Now()
	connected := false
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { start, connected = time.Now(), true }})
	r := p.client.infer(ctx, s.endpoint, body)
	took := time.Since(start)
	if connected && p.Charge != nil {
		p.charge(s.endpoint, len(body), r)
	}
	return r, took
}

func (c *client) infer(ctx context.Context, endpoint llm.Endpoint, body []byte) result {
	header := c.headers()
	header.Set("Content-Type", "application/json")
	if endpoint.Dialect() == llm.Anthropic && header.Get(wire.AnthropicHeader) == "" {
		header.Set(wire.AnthropicHeader, anthropicVersion)
	}
	// A POST is not retried, so an idle connection that the server is just closing would pass for a failure.
	defer c.close()
	return c.send(ctx, c.apiURL(endpoint.Suffix()), header, body, maxInferenceReply)
}

func (p *inferenceProber) charge(endpoint llm.Endpoint, sent int, r result) {
	bill := spend.Bill{Endpoint: endpoint, RequestBytes: float64(sent), Expected: routing.Tokens{Input: float64(sent) / llm.BytesPerToken, Output: 1}}
	usage, failure := llm.JudgeReply(r.body)
	p.Charge(p.id, bill, &spend.Ending{Class: failure.Class, Status: r.status, Usage: usage, ReplyBytes: int64(len(r.body))})
}

// judge finds a problem only where a client's request would fail too, since a problem takes traffic away.
func judge(r result) verdict {
	if r.err != nil {
		return verdict{outcome: failed, problem: r.describe()}
	}
	var failure llm.Failure
	if r.status/100 == 2 {
		_, failure = llm.JudgeReply(r.body)
	} else {
		failure = llm.Classify(r.status, r.body)
	}
	v := verdict{outcome: inconclusive, problem: fmt.Sprintf("%s (%s)", r.describe(), failure.Class)}
	switch failure.Class {
	case llm.Success:
		return verdict{outcome: answered}
	case llm.Broken, llm.NoMoney:
		v.outcome = failed
	case llm.Misconfigured:
		// A 403 may bar only this endpoint, as for a restricted key or a model that does not chat.
		if r.status != http.StatusForbidden {
			v.outcome = failed
		}
	}
	return v
}
