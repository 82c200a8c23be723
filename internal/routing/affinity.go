package routing

import (
	"math"
	"time"
)

const (
	// A prefix is common, and so says nothing of a conversation, once commonPrefix of about prefixMemory requests had it.
	prefixMemory   = 1024
	commonPrefix   = 32
	prefixCounters = 1024
	// priceTiers is how many doublings of the input price get a home of their own.
	priceTiers = 8
)

const (
	// A target is hoped to hold hopedHitRate of a prompt, since it can show no hits until requests have been kept
	// together. The hope weighs as much as hopedPrompts of the last hitRateMemory.
	hopedHitRate  = 0.2
	hopedPrompts  = 20
	hitRateMemory = 200
	// loadMemory.Seconds() is long, since each change in a target's share of the load moves some keys.
	loadMemory = time.Hour
	// prefillWorth is the worth, in typical prices, of sparing a target a usual prompt that others would wait behind.
	prefillWorth = 8
)

// prefixCounts is a counting sketch of the prefixes of recent requests.
type prefixCounts struct {
	counts   [prefixCounters]uint16
	requests int
}

// keyOf counts a request's prefixes, and returns the shortest that is not common, or else the longest. That
// is the first to lie past a shared system prompt, and it stays the same as a conversation grows.
func (p *prefixCounts) keyOf(affinity *Affinity) (key uint64) {
	if p.requests++; p.requests == prefixMemory {
		p.requests /= 2
		for i := range p.counts {
			p.counts[i] /= 2
		}
	}
	found := false
	for _, hash := range affinity {
		if hash == 0 {
			break
		}
		first, second := &p.counts[hash%prefixCounters], &p.counts[hash>>32%prefixCounters]
		if !found {
			key, found = hash, min(*first, *second) < commonPrefix
		}
		*first++
		*second++
	}
	return key
}

// cacheOutlook is what is known of a target's prefix cache.
type cacheOutlook struct {
	seed uint64
	// load is the fleet's requests in flight there over the last hour. Every replica sees much the same figure.
	load float64
	// cached and input are fading sums of the tokens that it has reported.
	cached, input float64
}

func (c *cacheOutlook) follow(inFlight int, elapsed time.Duration) {
	c.load += (float64(inFlight) - c.load) * elapsed.Seconds() / loadMemory.Seconds()
}

func (c *cacheOutlook) noteUsage(cached, input int64) {
	c.cached += float64(min(cached, input)) - c.cached/hitRateMemory
	c.input += float64(input) - c.input/hitRateMemory
}

func (c *cacheOutlook) hitRate(usualPrompt float64) float64 {
	hoped := hopedPrompts * usualPrompt
	return (c.cached + hopedHitRate*hoped) / (c.input + hoped)
}

// claimOn is the target's score for a key in weighted rendezvous hashing.
func (c *cacheOutlook) claimOn(key uint64, replicas float64) float64 {
	// SplitMix64's finaliser.
	mixed := key ^ c.seed
	mixed = (mixed ^ mixed>>30) * 0xbf58476d1ce4e5b9
	mixed = (mixed ^ mixed>>27) * 0x94d049bb133111eb
	mixed ^= mixed >> 31
	return (replicas + c.load) / -math.Log((float64(mixed>>12)+0.5)/(1<<52))
}

// expectCached marks the request's homes. It has one among each group of candidates of like price, so that a
// conversation that spills from the cheap ones keeps to one of the dear.
func (r *Router) expectCached(call *Call, p *pursuit, now time.Time) {
	if call.Affinity[0] == 0 {
		return
	}
	key, cheapest, dearest := p.prefixes.keyOf(&call.Affinity), math.Inf(1), 0.0
	for i := range r.candidates {
		price := r.candidates[i].target.PriceAt(now).Input
		cheapest, dearest = min(cheapest, price), max(dearest, price)
	}
	// Without a floor, a free target would leave every other in the last tier.
	floor := max(cheapest, dearest/(1<<(priceTiers-1)), math.SmallestNonzeroFloat64)

	var homes [priceTiers]*candidate
	for i := range r.candidates {
		c := &r.candidates[i]
		c.merit = c.state.outlook.cache.claimOn(key, c.state.size)
		tier := min(math.Ilogb(max(c.target.PriceAt(now).Input/floor, 1)), priceTiers-1)
		if homes[tier] == nil || c.merit > homes[tier].merit {
			homes[tier] = c
		}
	}
	for _, home := range homes {
		if home != nil {
			home.cached = home.state.outlook.cache.hitRate(p.promptTokens) * call.PromptTokens
		}
	}
}

// worthOfCache is what a hit saves beyond its own price: the reading time that it leaves to other requests.
// That is nothing at a provider, where no prompt waits for another. Many servers cache without saying so, so
// the hope of a hit never fades here.
func (c *candidate) worthOfCache(call *Call, p *pursuit) float64 {
	if c.cached == 0 {
		return 0
	}
	weights := &c.state.outlook.forecast.weights
	blocking := weights[backlogTerm] / max(weights[promptTerm], weights[backlogTerm], 1e-9)
	return prefillWorth * blocking * max(c.cached, hopedHitRate*call.PromptTokens) / p.promptTokens
}
