package prices

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tradewind/internal/config"
)

// Import writes a price list for the config's targets, and says which it left out and why. providers gives the
// catalogue's id for the backends whose provider can't be told from their name or host.
func (c Catalogue) Import(cfg *config.Config, providers map[string]string) (list string, leftOut []string, err error) {
	for backend, id := range providers {
		if _, known := cfg.Backends[backend]; !known {
			return "", nil, fmt.Errorf("the config has no backend %q", backend)
		} else if c[id] == nil {
			return "", nil, fmt.Errorf("the catalogue has no provider %q", id)
		}
	}
	wanted := map[string][]string{}
	for name, model := range cfg.Models {
		for _, target := range model.Targets {
			wanted[target.Backend] = append(wanted[target.Backend], target.NameAtBackend(name))
		}
	}
	var text strings.Builder
	byHost := c.providersByHost()
	for _, backend := range slices.Sorted(maps.Keys(wanted)) {
		id, named := providers[backend]
		if !named {
			id = c.providerOf(backend, cfg.Backends[backend].URL, byHost)
		}
		if id == "" {
			leftOut = append(leftOut, fmt.Sprintf("%s: its provider is not known; name it with --provider %[1]s=ID", backend))
			continue
		}
		heading := fmt.Sprintf("%q: # provider %q\n", backend, id)
		for _, model := range slices.Compact(slices.Sorted(slices.Values(wanted[backend]))) {
			if rates := c[id].Models[model].rates(); rates == "" {
				leftOut = append(leftOut, fmt.Sprintf("%s: provider %s has no price for %q", backend, id, model))
			} else {
				fmt.Fprintf(&text, "%s  %q: {%s}\n", heading, model, rates)
				heading = ""
			}
		}
	}
	if text.Len() == 0 {
		return "", leftOut, errors.New("the catalogue has a price for none of the targets")
	}
	return "# USD per million tokens, from the models.dev catalogue (MIT licence).\n" + text.String(), leftOut, nil
}

// providerOf goes by the backend's name, or else by its host where just one provider has that.
func (c Catalogue) providerOf(backend string, address *url.URL, byHost map[string][]string) string {
	if c[backend] != nil {
		return backend
	}
	if address != nil && len(byHost[address.Host]) == 1 {
		return byHost[address.Host][0]
	}
	return ""
}

func (c Catalogue) providersByHost() map[string][]string {
	byHost := map[string][]string{}
	for id, p := range c {
		if p == nil {
			continue
		}
		if api, err := url.Parse(p.API); err == nil {
			byHost[api.Host] = append(byHost[api.Host], id)
		}
	}
	return byHost
}

// rates is empty without a price for input. It never states an unknown price as 0, which would mean free.
func (e entry) rates() string {
	if e.Cost.Input <= 0 {
		return ""
	}
	var fields []string
	add := func(name string, usd float64) {
		if usd > 0 {
			fields = append(fields, name+": "+strconv.FormatFloat(usd, 'f', -1, 64))
		}
	}
	add("input", e.Cost.Input)
	add("cached", e.Cost.CacheRead)
	add("cache_write", e.Cost.CacheWrite)
	add("output", e.Cost.Output)
	return strings.Join(fields, ", ")
}
