package demo

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"tradewind/internal/admin"
	"tradewind/internal/mock"
)

// The names of the switches.
const (
	breakCloud   = "break"
	slowCloud    = "slow"
	repriceCloud = "reprice"
	losePool     = "lose"
)

// The dashboard's buttons state these.
const (
	slowdown  = 20
	priceRise = 5
)

// Switch is one of the dashboard's buttons. It acts on a mock or on its price, and the gateway finds out as it would of a real one.
type Switch struct {
	// Place is a cloud or a pool.
	Place string `json:"place"`
	Name  string `json:"name"`
	On    bool   `json:"on"`
}

// Switches is the answer of both demo calls.
type Switches struct {
	Switches []Switch `json:"switches"`
}

func (w *world) listSwitches(context.Context, url.Values) (Switches, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Switches{slices.Clone(w.switches)}, nil
}

func (w *world) flip(_ context.Context, wanted Switch) (_ Switches, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.switches, func(s Switch) bool { return s.Place == wanted.Place && s.Name == wanted.Name })
	if i < 0 {
		return Switches{}, admin.Refuse(http.StatusNotFound, "the demo has no switch %q for %q", wanted.Name, wanted.Place)
	}
	w.switches[i] = wanted
	switch wanted.Name {
	case repriceCloud:
		err = w.writePrices()
	case losePool:
		w.Pools[slices.IndexFunc(w.Pools, func(p *pool) bool { return p.Name == wanted.Place })].lost.Store(wanted.On)
	case breakCloud:
		w.cloudNamed(wanted.Place).broken.Store(wanted.On)
	case slowCloud:
		var fault mock.Fault
		if wanted.On {
			fault = mock.Fault{Kind: mock.FaultSlow, Factor: slowdown}
		}
		w.cloudNamed(wanted.Place).backend.SetFault(fault)
	}
	return Switches{slices.Clone(w.switches)}, err
}

func (w *world) isOn(place, name string) bool {
	return slices.Contains(w.switches, Switch{place, name, true})
}

func (w *world) cloudNamed(name string) *cloud {
	return w.Clouds[slices.IndexFunc(w.Clouds, func(c *cloud) bool { return c.Name == name })]
}
