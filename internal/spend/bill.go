package spend

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// maxTokens is far above any real request's count.
const maxTokens = 1e9

// Bill is what is known of an attempt's cost at its dispatch. It travels with the attempt, so that any replica
// can settle it whatever has become of the config.
type Bill struct {
	Line
	// ID is zero for an attempt that no replica admitted.
	ID       uint64
	Endpoint llm.Endpoint
	// Price has any cold start in its Request fee.
	Price routing.Price
	// Expected is the estimated prompt and the model's usual answer.
	Expected     routing.Tokens
	RequestBytes float64
}

// Free is true of an endpoint that no provider charges for.
func Free(endpoint llm.Endpoint) bool { return endpoint == llm.CountTokens }

// Ending is how an attempt ended, as far as that bears on its cost.
type Ending struct {
	Class llm.Class
	// Unsent says that the request never left for the backend.
	Unsent bool
	// Status is the backend's, or zero if it sent none.
	Status int
	Usage  llm.Usage
	// Stream says that the reply was to be an event stream.
	Stream bool
	// ReplyBytes is how much of the reply's body came.
	ReplyBytes int64
	// Shape is zero if no extproc saw a stream's first token.
	Shape llm.StreamShape
}

// billable is false where the backend never had the request or turned it down, with any status.
func (e *Ending) billable() bool {
	ran := e.Class == llm.Success || e.Class == llm.Cut || e.Class == llm.ClientLeft || e.Class == llm.Broken
	return ran && !e.Unsent && (e.Status == 0 || e.Status/100 == 2)
}

// Settle prices an attempt. Its totals are all zero if no backend would bill it.
func (b *Bill) Settle(e *Ending) (totals Totals) {
	if Free(b.Endpoint) || !e.billable() {
		return totals
	}
	usage, estimated := b.usage(e)
	cost := Dollars(b.Price.Of(routing.Tokens{
		Input: float64(usage.Input), Cached: float64(usage.Cached), CacheWrite: float64(usage.CacheWrite), Output: float64(usage.Output),
		Bytes: b.RequestBytes + float64(e.ReplyBytes),
	}))
	totals = Totals{
		colAttempts: 1, colInput: usage.Input, colCached: usage.Cached, colCacheWrite: usage.CacheWrite, colOutput: usage.Output,
		colCost: int64(cost),
	}
	if estimated {
		totals[colEstimatedAttempts], totals[colEstimatedCost] = 1, int64(cost)
	}
	return totals
}

// usage fills in what the backend did not report.
func (b *Bill) usage(e *Ending) (u llm.Usage, estimated bool) {
	u = e.Usage
	// An unfinished stream may have reported only its opening count.
	if b.Endpoint.Streams() && (u.Input+u.Output == 0 || e.Class != llm.Success) {
		u.Output, estimated = max(u.Output, int64(math.Ceil(b.likelyOutput(e)))), true
	}
	if u.Input == 0 {
		u.Input, estimated = max(int64(math.Ceil(b.Expected.Input)), 1), true
	}
	u = llm.Usage{Input: min(u.Input, maxTokens), Output: min(u.Output, maxTokens), Cached: min(u.Cached, maxTokens), CacheWrite: min(u.CacheWrite, maxTokens)}
	// Grok on Azure counts cached tokens beside the prompt's, which shows only when they outnumber it.
	if fromCache := u.Cached + u.CacheWrite; fromCache > u.Input {
		u.Input += fromCache
	}
	return u, estimated
}

func (b *Bill) likelyOutput(e *Ending) float64 {
	switch {
	case e.Stream:
		return e.Shape.TokensIn(e.ReplyBytes)
	case e.Class == llm.Success && e.ReplyBytes > 0:
		return float64(e.ReplyBytes) / llm.BytesPerToken
	default:
		// A backend may well finish, and bill, a plain answer that nobody waits for.
		return b.Expected.Output
	}
}

// numbers lists the fields in their encoded order.
func (b *Bill) numbers() [10]*float64 {
	p, x := &b.Price, &b.Expected
	return [...]*float64{&p.Input, &p.Cached, &p.CacheWrite, &p.Output, &p.Request, &p.Transfer, &x.Input, &x.Output, &x.Bytes, &b.RequestBytes}
}

const (
	billFormat    = 1
	billFixedSize = 2 + 8 + 10*8
)

// AppendTo writes the bill as one piece of text, which costs Envoy far less than a field for each part would.
func (b *Bill) AppendTo(text []byte) []byte {
	var room [billFixedSize]byte
	fixed := binary.LittleEndian.AppendUint64(append(room[:0], billFormat, byte(b.Endpoint)), b.ID)
	for _, number := range b.numbers() {
		fixed = binary.LittleEndian.AppendUint64(fixed, math.Float64bits(*number))
	}
	return b.appendLine(base64.StdEncoding.AppendEncode(text, fixed))
}

// ParseBill is the reverse of AppendTo.
func ParseBill(text string) (b Bill, ok bool) {
	size := base64.StdEncoding.EncodedLen(billFixedSize)
	if len(text) < size || b.UnmarshalText([]byte(text[size:])) != nil {
		return Bill{}, false
	}
	fixed, err := base64.StdEncoding.DecodeString(text[:size])
	if err != nil || len(fixed) != billFixedSize || fixed[0] != billFormat || llm.Endpoint(fixed[1]) >= llm.NumEndpoints {
		return Bill{}, false
	}
	b.Endpoint, b.ID = llm.Endpoint(fixed[1]), binary.LittleEndian.Uint64(fixed[2:])
	for i, number := range b.numbers() {
		*number = math.Float64frombits(binary.LittleEndian.Uint64(fixed[10+8*i:]))
	}
	return b, true
}
