package collector

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"tradewind/internal/llm"
)

// paidCheckTimeout leaves a server time to load the model.
const paidCheckTimeout = 2 * time.Minute

// requestFor goes by the name, since no list says reliably what a model is for.
func (c *Checkup) requestFor(model string) shape {
	endpoints := c.client.backend.Endpoints
	if strings.Contains(strings.ToLower(model), "embed") && endpoints.Has(llm.Embeddings) {
		endpoints = llm.EndpointSet(0).With(llm.Embeddings)
	}
	s, _ := smallestRequest(endpoints)
	return s
}

// stream asks for usage where the gateway would.
func (c *Checkup) stream(ctx context.Context, s shape, model string) result {
	if s.endpoint.Streams() {
		s.fields += `,"stream":true`
	}
	if c.client.backend.StreamUsage && (s.endpoint == llm.Chat || s.endpoint == llm.Completions) {
		s.fields += `,"stream_options":{"include_usage":true}`
	}
	return c.client.infer(ctx, s.endpoint, s.body(model))
}

func (c *Checkup) callModel(ctx context.Context, model string) {
	ctx, cancel := context.WithTimeout(ctx, paidCheckTimeout)
	defer cancel()
	s, start := c.requestFor(model), time.Now()
	r := c.stream(ctx, s, model)
	if s.needsCompletionLimit(r) {
		r = c.stream(ctx, completionLimitShape, model)
	}
	took := time.Since(start).Round(time.Millisecond)

	// The request settles these, or makes them moot.
	c.Findings = slices.DeleteFunc(c.Findings, func(f Finding) bool { return f.Check == "url" && f.Result == Unknown })
	failure := failureOf(r, s.endpoint)
	if failure.Class != llm.Success {
		c.noteCallFailed(model, s.endpoint, r, failure)
		return
	}
	if c.client.backend.APIKey != "" {
		c.note("key", "", Passed, "accepted", "")
	}
	c.note("model", model, Passed, fmt.Sprintf("answered in %v", took), "")
	if s.endpoint.Streams() {
		c.checkUsage(model, r.body)
	}
}

func failureOf(r result, endpoint llm.Endpoint) llm.Failure {
	switch {
	case r.err != nil:
		return llm.Failure{Class: llm.Broken}
	case r.status/100 != 2:
		return llm.Classify(r.status, r.body)
	case !endpoint.Streams():
		_, failure := llm.JudgeReply(r.body)
		return failure
	}
	opening := llm.Opening{Endpoint: endpoint}
	if opening.Feed(r.body) == llm.Preamble {
		return llm.Failure{Class: llm.Broken}
	}
	return opening.Failure
}

func (c *Checkup) checkUsage(model string, stream []byte) {
	var usage llm.Usage
	if usage.Read(stream); usage.Input > 0 {
		c.note("usage", model, Passed, "streams count their tokens", "")
		return
	}
	advice := "Their cost will be estimated from their length."
	if !c.client.backend.StreamUsage {
		advice += " Try stream_usage: true."
	}
	c.note("usage", model, Warned, "streams have no token counts", advice)
}

func (c *Checkup) noteCallFailed(model string, endpoint llm.Endpoint, r result, failure llm.Failure) {
	c.Findings = slices.DeleteFunc(c.Findings, func(f Finding) bool { return f.Check == "usage" && f.Model == model })
	status := r.describe()
	if r.err == nil && r.status/100 == 2 {
		status = "no token, under " + status
	}
	switch failure.Class {
	case llm.RejectsUsage:
		c.note("usage", model, Warned, "the backend refuses stream_options", "Set stream_usage: false, which spares each extproc finding that out.")
	case llm.Misconfigured:
		if r.status == http.StatusForbidden {
			c.note("model", model, Failed, "forbidden (status 403)", "Check that the key may use this model, and from this region.")
		} else {
			c.noteKeyRefused(status)
		}
	case llm.NoMoney:
		c.note("key", "", Failed, "the account is out of credit or quota ("+status+")", "Top it up, or raise its limit.")
	case llm.NotFound:
		c.note("model", model, Failed, fmt.Sprintf("not found at %s (%s)", endpoint.Suffix(), status),
			cmp.Or(c.Findings[c.find("model", model)].Advice, "Check the target's model and the backend's endpoints. "+adviceOnURL))
	case llm.Throttled, llm.Busy:
		c.note("model", model, Warned, "busy or rate limited ("+status+")", "Try again in a minute.")
	case llm.Broken:
		c.note("model", model, Failed, "the request failed: "+status, "See the backend's own log or status page.")
	default:
		c.note("model", model, Warned, fmt.Sprintf("refused a request to %s (%s)", endpoint.Suffix(), status),
			"Check the target's model, and that the backend's endpoints are those that it serves.")
	}
}
