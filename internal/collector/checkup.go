package collector

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"tradewind/internal/config"
	"tradewind/internal/egress"
	"tradewind/internal/routing"
)

// checkupsAtOnce bounds the backends that are being called. Each gets one request at a time.
const checkupsAtOnce = 32

// Grade is how a check ended.
type Grade string

// The grades. A check fails only where a client's request would too.
const (
	Passed  Grade = "ok"
	Warned  Grade = "warning"
	Failed  Grade = "failed"
	Unknown Grade = "unknown"
)

// Finding is the result of one check. Of a backend's reply, which may echo the key, it holds at most a model's name.
type Finding struct {
	// Check is dns, proxy, connect, tls, url, key, model or usage. Only the last two have a Model.
	Check  string `json:"check"`
	Model  string `json:"model,omitempty"`
	Result Grade  `json:"result"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty"`
}

// Checkup is what `tradewind doctor` finds out about one backend, which it reaches as the probes do.
type Checkup struct {
	Backend  string    `json:"backend"`
	URL      string    `json:"url"`
	Findings []Finding `json:"findings"`

	client *client
	proxy  *config.Proxy
	// models holds the backend's names for its targets. A pattern that passes the name through adds none.
	models []string
}

// Checkups are in the order of their backends' names.
type Checkups []*Checkup

// Examine makes the checks that cost nothing, on the named backends or else on all.
func Examine(ctx context.Context, cfg *config.Config, names []string) Checkups {
	models := map[string][]string{}
	for name, model := range cfg.Models {
		for _, target := range model.Targets {
			if target.Model != "" || routing.Pattern(name).Exact() {
				models[target.Backend] = append(models[target.Backend], target.NameAtBackend(name))
			}
		}
	}
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(cfg.Backends))
	}
	checkups, network := Checkups{}, egress.New(cfg.Egress)
	for _, name := range distinct(names) {
		backend := cfg.Backends[name]
		checkups = append(checkups, &Checkup{
			Backend: name, URL: backend.URL.String(),
			client: newClient(backend, network), proxy: cfg.Egress.ProxyOf(backend), models: distinct(models[name]),
		})
	}
	checkups.each(func(c *Checkup) { c.examine(ctx) })
	return checkups
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// PaidRequests is how many Spend would make.
func (cs Checkups) PaidRequests() (count int) {
	for _, c := range cs {
		count += len(c.callableModels())
	}
	return count
}

// Spend asks each model for a token, which settles what the free checks could only suggest.
func (cs Checkups) Spend(ctx context.Context) {
	cs.each(func(c *Checkup) {
		for _, model := range c.callableModels() {
			c.callModel(ctx, model)
		}
	})
}

func (cs Checkups) each(do func(*Checkup)) {
	var group errgroup.Group
	group.SetLimit(checkupsAtOnce)
	for _, c := range cs {
		group.Go(func() error {
			defer c.client.close()
			do(c)
			return nil
		})
	}
	_ = group.Wait() // Failures are findings.
}

// Has reports whether any check ended with the grade.
func (c *Checkup) Has(grade Grade) bool {
	return slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Result == grade })
}

func (c *Checkup) callableModels() []string {
	if _, runsModels := smallestRequest(c.client.backend.Endpoints); !runsModels || c.Has(Failed) {
		return nil
	}
	return c.models
}

func (c *Checkup) find(check, model string) int {
	return slices.IndexFunc(c.Findings, func(f Finding) bool { return f.Check == check && f.Model == model })
}

// note replaces an earlier finding of the same check. Those of the backend as a whole come before its models'.
func (c *Checkup) note(check, model string, result Grade, detail, advice string) {
	finding := Finding{Check: check, Model: model, Result: result, Detail: detail, Advice: advice}
	if i := c.find(check, model); i >= 0 {
		c.Findings[i] = finding
	} else if i = slices.IndexFunc(c.Findings, func(f Finding) bool { return f.Model > model }); i >= 0 {
		c.Findings = slices.Insert(c.Findings, i, finding)
	} else {
		c.Findings = append(c.Findings, finding)
	}
}
