package routing

import (
	"time"

	"tradewind/internal/llm"
)

// Price is what a target charges, in USD.
type Price struct {
	// Input, Cached, CacheWrite and Output are per million tokens.
	Input      float64 `json:"input"`
	Cached     float64 `json:"cached"`
	CacheWrite float64 `json:"cache_write"`
	Output     float64 `json:"output"`
	// Request is a fee for each request.
	Request float64 `json:"request"`
	// Transfer is per GB sent and received. In a record it is zero for a backend in the gateway's region.
	Transfer float64 `json:"transfer,omitempty"`
	// ColdStart is a fee for the first request after the target has been idle for ColdAfter.
	ColdStart float64       `json:"cold_start,omitempty"`
	ColdAfter time.Duration `json:"cold_after,omitempty"`
}

// Tokens are one request's, counted or expected. Input includes Cached and CacheWrite.
type Tokens struct {
	Input, Cached, CacheWrite, Output float64
	// Bytes is the size of the request's and the reply's bodies.
	Bytes float64
}

// Of is the cost of one request, less any cold start.
func (p Price) Of(t Tokens) float64 {
	fresh := max(t.Input-t.Cached-t.CacheWrite, 0)
	return (p.Input*fresh+p.Cached*t.Cached+p.CacheWrite*t.CacheWrite+p.Output*t.Output)/1e6 + p.Transfer*t.Bytes/1e9 + p.Request
}

// Hours is a part of each day, as the time since midnight UTC. It runs past midnight if To is not after From.
type Hours struct {
	From time.Duration `json:"from"`
	To   time.Duration `json:"to"`
}

// Contains includes From and leaves out To.
func (h Hours) Contains(sinceMidnight time.Duration) bool {
	if h.From < h.To {
		return h.From <= sinceMidnight && sinceMidnight < h.To
	}
	return h.From <= sinceMidnight || sinceMidnight < h.To
}

// TimedPrice holds for a part of each day.
type TimedPrice struct {
	Hours Hours `json:"hours"`
	Price Price `json:"price"`
}

// PriceAt is the target's price at a time of day.
func (t *Target) PriceAt(now time.Time) Price {
	for i := range t.TimedPrices {
		if timed := &t.TimedPrices[i]; timed.Hours.Contains(now.Sub(Day.Start(now))) {
			return timed.Price
		}
	}
	return t.Price
}

// priceNow is the price of a request that is sent now. A cold start, if one is due, is part of its Request fee.
func (s *targetState) priceNow(target *Target, now time.Time) Price {
	price := target.PriceAt(now)
	// Other replicas' traffic shows in the seats and in lastAnswer.
	if price.ColdStart > 0 && s.taken() == 0 && min(now.Sub(s.lastActive), now.Sub(s.lastAnswer)) > price.ColdAfter {
		price.Request += price.ColdStart
	}
	return price
}

// expected is what a request is likely to use, if its answer has the given length.
func (req *Request) expected(output float64) Tokens {
	if !req.Endpoint.Streams() {
		output = 0
	}
	bytesPerOutput := float64(llm.BytesPerToken)
	if req.Stream {
		bytesPerOutput = llm.UsualEventSize
	}
	return Tokens{Input: req.PromptTokens, Output: output, Bytes: req.PromptTokens*llm.BytesPerToken + output*bytesPerOutput}
}
