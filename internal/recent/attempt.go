package recent

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// Attempt is one try of a request, as the operator sees it.
type Attempt struct {
	// Number counts from 1. It is left out where the replica that picked has forgotten the attempt, or none picked.
	Number   int       `json:"number,omitempty"`
	Started  time.Time `json:"started"`
	Tenant   string    `json:"tenant,omitempty"`
	Model    string    `json:"model,omitempty"`
	Backend  string    `json:"backend,omitempty"`
	Endpoint string    `json:"endpoint,omitempty"`
	Stream   bool      `json:"stream"`
	// Unpicked says that Envoy routed the attempt by its own weights.
	Unpicked bool  `json:"unpicked,omitempty"`
	Pick     *Pick `json:"pick,omitempty"`
	// End is missing while the attempt runs, or if the replica that settled it could not be asked.
	End *End `json:"end,omitempty"`
	// Refusal is the gateway's own error, which the client got.
	Refusal *routing.Refused `json:"refusal,omitempty"`
}

// Pick is how an attempt's target was chosen.
type Pick struct {
	Extproc  string           `json:"extproc"`
	Strategy routing.Strategy `json:"strategy"`
	// Among counts the candidates that were compared, and LastResort says that none of them seemed sound.
	Among      int     `json:"among"`
	LastResort bool    `json:"last_resort,omitempty"`
	InFlight   int     `json:"in_flight"`
	Queued     float64 `json:"queued_seconds"`
	Forecast   float64 `json:"forecast_seconds,omitempty"`
}

// End is how an attempt ended.
type End struct {
	Extproc string `json:"extproc"`
	Outcome string `json:"outcome"`
	// Status is the backend's, and Detail is Envoy's response code detail.
	Status       int     `json:"status,omitempty"`
	Detail       string  `json:"detail,omitempty"`
	FirstToken   float64 `json:"first_token_seconds,omitempty"`
	Total        float64 `json:"total_seconds"`
	InputTokens  int64   `json:"input_tokens"`
	CachedTokens int64   `json:"cached_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	Cost         float64 `json:"cost_usd"`
	// Estimated says that the backend did not report the tokens.
	Estimated bool `json:"estimated,omitempty"`
}

// Join makes one list, oldest first, of what each extproc found.
func Join(byExtproc map[string][]Note) []Attempt {
	var joined []*Attempt
	byBill := map[uint64]*Attempt{}
	for _, extproc := range slices.Sorted(maps.Keys(byExtproc)) {
		for _, note := range byExtproc[extproc] {
			attempt := byBill[note.Bill]
			if attempt == nil || note.Bill == 0 {
				attempt = &Attempt{Started: note.Started.UTC(), Tenant: note.Tenant, Model: note.Model, Backend: note.Backend, Unpicked: note.Unpicked}
				joined, byBill[note.Bill] = append(joined, attempt), attempt
			}
			attempt.add(extproc, &note)
		}
	}
	slices.SortStableFunc(joined, func(a, b *Attempt) int { return a.Started.Compare(b.Started) })
	attempts := []Attempt{}
	for _, attempt := range joined[max(0, len(joined)-MostFound):] {
		attempts = append(attempts, *attempt)
	}
	return attempts
}

func (a *Attempt) add(extproc string, n *Note) {
	a.Number, a.Stream, a.Refusal = max(a.Number, int(n.Attempt)), a.Stream || n.Stream, cmp.Or(a.Refusal, n.Refusal)
	if n.Model != "" {
		a.Endpoint = n.Endpoint.String()
	}
	if g := n.Grounds; n.Strategy != "" {
		a.Pick = &Pick{extproc, n.Strategy, int(g.Among), g.LastResort, int(g.Load), g.Queued.Seconds(), g.Forecast.Seconds()}
	}
	// The replica that saw the end itself knows more than the access log, which may report it too.
	if n.Ended && (a.End == nil || n.Strategy != "") {
		a.End = &End{
			Extproc: extproc, Outcome: n.Class.String(), Status: int(n.Status), Detail: n.Detail,
			FirstToken: n.FirstToken.Seconds(), Total: n.Took.Seconds(),
			InputTokens: n.Usage.Input, CachedTokens: n.Usage.Cached, OutputTokens: n.Usage.Output, Cost: n.Cost, Estimated: n.Estimated,
		}
	}
}
