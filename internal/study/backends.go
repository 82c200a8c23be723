package study

import (
	"math"
	"slices"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

const (
	// timingsPerProvider is enough to keep the 95th percentile within half a percentile.
	timingsPerProvider = 200
	// normalP95 is the 95th percentile of the standard normal distribution.
	normalP95 = 1.6448536269514722
)

// Backend is one that the requests may reach.
type Backend struct {
	Name string
	config.Profile
	// Described is false for a backend that has the default profile.
	Described bool
	// Price is that of its first target.
	Price routing.Price
}

func (s *Study) describeBackends(cfg *config.Config, file string) (err error) {
	var profiles map[string]config.Profile
	if file != "" {
		if profiles, err = config.LoadProfiles(file, cfg); err != nil {
			return err
		}
	}
	profileOf := func(name string) (config.Profile, bool) {
		if profile, described := profiles[name]; described {
			return profile, true
		}
		return config.DefaultProfile(), false
	}
	s.Setup.Backends = map[string]sim.Backend{}
	for name, backend := range cfg.Backends {
		profile, _ := profileOf(name)
		s.Setup.Backends[name] = simulated(profile, backend)
	}
	for _, target := range s.targets {
		if s.backend(target.BackendName) == nil {
			backend := Backend{Name: target.BackendName, Price: target.Price}
			backend.Profile, backend.Described = profileOf(backend.Name)
			s.Backends = append(s.Backends, backend)
		}
	}
	return nil
}

func (s *Study) backend(name string) *Backend {
	if i := slices.IndexFunc(s.Backends, func(b Backend) bool { return b.Name == name }); i >= 0 {
		return &s.Backends[i]
	}
	return nil
}

func simulated(p config.Profile, configured config.Backend) sim.Backend {
	backend := sim.Backend{
		Region: configured.Region, CacheTokens: p.CacheTokens, FailureRate: 1 - p.Availability,
		Limits: sim.HiddenLimits{
			Concurrency: p.Limits.Concurrency, RequestsPerSecond: float64(p.Limits.RPM) / 60, TokensPerSecond: float64(p.Limits.TPM) / 60,
		},
	}
	if p.Slots > 0 {
		backend.Slots, backend.PrefillRate, backend.ReportsQueue = p.Slots, float64(p.PrefillRate), configured.Probe.Metrics != nil
		backend.TokenTime, backend.TokenTimePerRunning = p.TokenTime, p.TokenTimePerRunning
		return backend
	}
	backend.PerPromptToken = time.Second / time.Duration(p.PrefillRate)
	// The timings are evenly spaced quantiles of the log-normal distribution with the profile's median and P95.
	spread := math.Log(float64(p.FirstTokenP95)/float64(p.FirstToken)) / normalP95
	for i := range timingsPerProvider {
		normal := math.Sqrt2 * math.Erfinv(2*(float64(i)+0.5)/timingsPerProvider-1)
		firstToken := time.Duration(float64(p.FirstToken) * math.Exp(spread*normal))
		backend.Timings = append(backend.Timings, sim.Timing{FirstToken: firstToken, PerToken: p.TokenTime})
	}
	return backend
}

// CombinedAvailability is 1 − ∏(1 − Aⱼ): the share of requests that find some backend working, if backends fail
// independently and any can take all the load. Aⱼ is lowered by the share of requests that meet an outage or a hang.
func (s *Study) CombinedAvailability() float64 {
	allDown := 1.0
	for _, backend := range s.Backends {
		counted, up := 0, 0
		for _, request := range s.Setup.Requests {
			if request.At < s.Setup.WarmUp {
				continue
			}
			if counted++; !s.isDown(backend.Name, request.At) {
				up++
			}
		}
		allDown *= 1 - backend.Availability*float64(up)/float64(counted)
	}
	return 1 - allDown
}

func (s *Study) isDown(backend string, at time.Duration) bool {
	return slices.ContainsFunc(s.Setup.Events, func(e sim.Event) bool {
		return e.Backend == backend && (e.Kind == sim.Outage || e.Kind == sim.Hang) && at >= e.At && at < e.At+e.For
	})
}
