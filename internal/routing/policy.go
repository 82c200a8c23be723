package routing

import "time"

// Strategy names a rule for choosing among eligible targets.
type Strategy string

// The strategies.
const (
	Score    Strategy = "score"
	Argmin   Strategy = "argmin"
	Utility  Strategy = "utility"
	Ordered  Strategy = "ordered"
	Weighted Strategy = "weighted"
)

// Strategies lists every strategy.
var Strategies = []Strategy{Score, Argmin, Utility, Ordered, Weighted}

// Priced reports whether the strategy compares prices.
func (s Strategy) Priced() bool { return s == Score || s == Argmin || s == Utility }

// Tuning holds the constants of the strategies that compare prices.
type Tuning struct {
	// Price, Latency and Reliability are weights. Under Utility, Price is λ while the SLO holds.
	Price       float64 `json:"price"`
	Latency     float64 `json:"latency"`
	Reliability float64 `json:"reliability"`
	// MinAvailability is Argmin's θ.
	MinAvailability float64 `json:"min_availability"`
}

// SLO is the latency that 95% of requests should meet. A zero part sets no target.
type SLO struct {
	FirstToken time.Duration `json:"first_token"`
	Total      time.Duration `json:"total"`
}

// Timeouts bound one request.
type Timeouts struct {
	// FirstToken is learned from traffic when it is zero.
	FirstToken time.Duration `json:"first_token"`
	Idle       time.Duration `json:"idle"`
	Total      time.Duration `json:"total"`
}

// What a model gets unless its config says otherwise.
var (
	DefaultTuning   = Tuning{Price: 0.4, Latency: 0.4, Reliability: 0.2, MinAvailability: 0.9}
	DefaultSLO      = SLO{FirstToken: 2 * time.Second}
	DefaultTimeouts = Timeouts{Idle: 5 * time.Minute, Total: 30 * time.Minute}
)
