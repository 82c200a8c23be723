package study

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

const (
	largestFactor = 100
	largestPrice  = 1e6
)

// faultKinds has the settings that each kind of fault takes, and its factor by default.
var faultKinds = map[sim.EventKind]struct {
	settings []string
	factor   float64
}{
	sim.Surge:       {[]string{"at", "for", "factor"}, 3},
	sim.Outage:      {[]string{"at", "for", "backend"}, 0},
	sim.Hang:        {[]string{"at", "for", "backend"}, 0},
	sim.BrownOut:    {[]string{"at", "for", "backend", "factor"}, 5},
	sim.PriceChange: {[]string{"at", "for", "backend", "input", "output"}, 0},
}

// addFault reads KIND or KIND:SETTING=VALUE,… By default a fault strikes the cheapest backend in the middle third.
func (s *Study) addFault(text string) error {
	name, list, _ := strings.Cut(text, ":")
	kind, known := faultKinds[sim.EventKind(name)]
	if !known {
		return errors.New("write one of surge, outage, hang, brown-out and price-change, with any settings after a colon, as in outage:at=5m,for=1m")
	}
	settings := map[string]string{}
	for setting := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(setting, "=")
		if key, value = strings.TrimSpace(key), strings.TrimSpace(value); !slices.Contains(kind.settings, key) || value == "" {
			return fmt.Errorf("%q is not SETTING=VALUE with one of the settings %s", setting, strings.Join(kind.settings, ", "))
		}
		settings[key] = value
	}

	third := s.Length / 3
	if third > time.Second {
		third = third.Round(time.Second)
	}
	event := sim.Event{Kind: sim.EventKind(name), At: third, For: max(third, time.Millisecond), Factor: kind.factor}
	if err := cmp.Or(
		readDuration(settings, "at", 0, s.Length, &event.At),
		readDuration(settings, "for", time.Millisecond, longestTrace, &event.For),
		readNumber(settings, "factor", 1, largestFactor, &event.Factor),
	); err != nil {
		return err
	}
	if event.Kind == sim.Surge {
		s.Setup.Events = append(s.Setup.Events, event)
		return nil
	}
	event.Backend = cmp.Or(settings["backend"], slices.MinFunc(s.Backends, s.byCost()).Name)
	if s.backend(event.Backend) == nil {
		var names []string
		for _, backend := range s.Backends {
			names = append(names, backend.Name)
		}
		return fmt.Errorf("backend %q does not serve these requests; use one of %s", event.Backend, strings.Join(names, ", "))
	}
	if event.Kind == sim.PriceChange {
		return s.addPriceChange(event, settings)
	}
	s.Setup.Events = append(s.Setup.Events, event)
	return nil
}

// addPriceChange sets the given prices, or with none swaps the backend's with the dearest one's.
func (s *Study) addPriceChange(event sim.Event, settings map[string]string) error {
	old := s.backend(event.Backend).Price
	if settings["input"] == "" && settings["output"] == "" {
		dearest := slices.MaxFunc(s.Backends, s.byCost())
		if dearest.Price == old {
			return fmt.Errorf("no backend is dearer than %s to swap prices with; add input= and output=, in USD per million tokens", event.Backend)
		}
		swapped := event
		event.Price, swapped.Backend, swapped.Price = dearest.Price, dearest.Name, old
		s.Setup.Events = append(s.Setup.Events, event, swapped)
		return nil
	}
	price := old
	if err := cmp.Or(
		readNumber(settings, "input", 0, largestPrice, &price.Input), readNumber(settings, "output", 0, largestPrice, &price.Output),
	); err != nil {
		return err
	}
	// Cached tokens keep their discount.
	price.Cached, price.CacheWrite = price.Input, price.Input
	if old.Input > 0 {
		price.Cached, price.CacheWrite = price.Input*old.Cached/old.Input, price.Input*old.CacheWrite/old.Input
	}
	event.Price = price
	s.Setup.Events = append(s.Setup.Events, event)
	return nil
}

// byCost orders backends by what the trace's mean request costs on them.
func (s *Study) byCost() func(a, b Backend) int {
	var mean routing.Tokens
	count := float64(len(s.Setup.Requests))
	for _, request := range s.Setup.Requests {
		mean.Input, mean.Output = mean.Input+float64(request.Prompt)/count, mean.Output+float64(request.Output)/count
	}
	return func(a, b Backend) int { return cmp.Compare(a.Price.Of(mean), b.Price.Of(mean)) }
}

func readDuration(settings map[string]string, key string, low, high time.Duration, into *time.Duration) (err error) {
	if text, given := settings[key]; given {
		if *into, err = time.ParseDuration(text); err != nil || *into < low || *into > high {
			return fmt.Errorf("%s must be a duration with its unit, from %v to %v", key, low, high.Truncate(time.Second))
		}
	}
	return nil
}

func readNumber(settings map[string]string, key string, low, high float64, into *float64) (err error) {
	if text, given := settings[key]; given {
		if *into, err = strconv.ParseFloat(text, 64); err != nil || !(*into >= low && *into <= high) {
			return fmt.Errorf("%s must be a number from %.0f to %.0f", key, low, high)
		}
	}
	return nil
}
