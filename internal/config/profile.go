package config

import (
	"errors"
	"strings"
	"time"

	"tradewind/internal/routing"
)

// Profile is how a backend behaves in a simulation.
type Profile struct {
	// Slots above zero makes it a server that queues what does not fit. Otherwise it is a provider.
	Slots int
	// FirstToken and FirstTokenP95 are a provider's median and 95th percentile, before it reads the prompt.
	FirstToken, FirstTokenP95 time.Duration
	// PrefillRate is in prompt tokens a second.
	PrefillRate                    int
	TokenTime, TokenTimePerRunning time.Duration
	CacheTokens                    int
	// Availability is the share of calls that do not fail.
	Availability float64
	// Limits are those that the gateway is not told of.
	Limits routing.Limits
}

// DefaultProfile is that of a backend that is not described.
func DefaultProfile() Profile { return profileKind.fresh() }

// LoadProfiles reads and checks a file that describes some of cfg's backends. Any error is a *Problems.
func LoadProfiles(path string, cfg *Config) (map[string]Profile, error) {
	r := newReader(path)
	r.config, r.needs = *cfg, profilesExample
	var profiles map[string]Profile
	if data, err := readLimited(path); err != nil {
		r.report(Problem{Message: "cannot read the file: " + err.Error()})
	} else if node := r.parseDocument(data); node != nil {
		profilesKind.read(&value{reader: r, node: node, at: node}, &profiles)
	}
	_, err := r.result()
	return profiles, err
}

const profilesExample = "backends: {NAME: {first_token: 300ms}}"

var profilesKind = object("profiles",
	required("backends", "How each backend behaves, as in "+profilesExample+".",
		mapOf(plainNames, profileKind).then(checkProfiledBackends), whole[map[string]Profile]),
)

func checkProfiledBackends(v *value, profiles *map[string]Profile) {
	for _, written := range v.each() {
		_, wellNamed := (*profiles)[written.label]
		if _, known := v.config.Backends[written.label]; wellNamed && !known {
			written.failf("the config has no such backend; %s", adviseDeclared(v.reader, written.label, "its backends", v.config.Backends))
		}
	}
}

var profileKind = object("profile",
	optional("slots", "The requests that a server of your own runs at once. Unset, the backend is a provider.",
		countKind, func(p *Profile) *int { return &p.Slots }),
	optional("first_token", "A provider's median time to the first token of a short prompt.",
		durationKind.orElse(400*time.Millisecond), func(p *Profile) *time.Duration { return &p.FirstToken }),
	optional("first_token_p95", "The 95th percentile of that time. Unset, it is twice first_token.",
		durationKind.orElse(800*time.Millisecond), func(p *Profile) *time.Duration { return &p.FirstTokenP95 }),
	optional("prefill_rate", "The prompt tokens read in a second.",
		countKind.orElse(10000), func(p *Profile) *int { return &p.PrefillRate }),
	optional("token_time", "The time between output tokens.",
		tokenTimeKind.orElse(20*time.Millisecond), func(p *Profile) *time.Duration { return &p.TokenTime }),
	optional("token_time_per_running", "What each running request adds to token_time, on a server with slots.",
		tokenTimeKind, func(p *Profile) *time.Duration { return &p.TokenTimePerRunning }),
	optional("cache_tokens", "The size of the prefix cache.",
		countKind, func(p *Profile) *int { return &p.CacheTokens }),
	optional("availability", "The share of calls that do not fail.",
		numeric("a share such as 0.995, or a percentage with its sign such as 99.5%", ofType("string"), parseShare).orElse(0.995),
		func(p *Profile) *float64 { return &p.Availability }),
	optional("limits", "The limits past which the backend answers 429.",
		limitsKind, func(p *Profile) *routing.Limits { return &p.Limits }),
).then(checkProfile)

// tokenTimeKind is bounded so that the time of the longest answer can't overflow.
var tokenTimeKind = numeric("a duration above zero and up to 10s, such as 20ms", ofType("string"), func(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if d > 10*time.Second {
		return 0, errors.New("this is the time for one token, and can be 10s at most")
	}
	return d, err
})

func parseShare(text string) (float64, error) {
	if number, isPercentage := strings.CutSuffix(text, "%"); isPercentage {
		percentage, err := parseUpTo(strings.TrimSpace(number), 100)
		return percentage / 100, err
	}
	return parseUpTo(text, 1)
}

func checkProfile(v *value, p *Profile) {
	if v.has("slots") {
		for _, name := range []string{"first_token", "first_token_p95"} {
			if written := v.field(name); written != nil {
				written.failf("with slots, the time to the first token follows from prefill_rate and the queue; remove this field or slots")
			}
		}
		p.FirstToken, p.FirstTokenP95 = 0, 0
		return
	}
	if written := v.field("token_time_per_running"); written != nil {
		written.failf("only a server with slots slows down as it fills; add slots, or remove this field")
	}
	switch written := v.field("first_token_p95"); {
	case written == nil:
		p.FirstTokenP95 = 2 * p.FirstToken
	case !written.broken && !v.field("first_token").isBroken() && p.FirstTokenP95 < p.FirstToken:
		written.failf("must be at least first_token, which is %v", p.FirstToken)
	}
}
