package routing

// Price is what a target charges, in USD.
type Price struct {
	// Input, Cached, CacheWrite and Output are per million tokens.
	Input      float64 `json:"input"`
	Cached     float64 `json:"cached"`
	CacheWrite float64 `json:"cache_write"`
	Output     float64 `json:"output"`
	// Request is a fee for each request.
	Request float64 `json:"request"`
}

// Tokens are one request's, counted or expected. Input includes Cached and CacheWrite.
type Tokens struct {
	Input, Cached, CacheWrite, Output float64
}

// Of is the cost of one request.
func (p Price) Of(t Tokens) float64 {
	fresh := max(t.Input-t.Cached-t.CacheWrite, 0)
	return (p.Input*fresh+p.Cached*t.Cached+p.CacheWrite*t.CacheWrite+p.Output*t.Output)/1e6 + p.Request
}
