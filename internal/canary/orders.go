package canary

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"time"

	"tradewind/internal/admin"
	"tradewind/internal/config"
)

const (
	// fewestRequests is about what it takes to fill enough groups, and to have a P95.
	fewestRequests = 20
	longestStep    = 7 * 24 * time.Hour
)

// DefaultPlan fills in what an order leaves out.
var DefaultPlan = Plan{Steps: []float64{5, 25, 50}, StepSeconds: 300, MinRequests: 200}

// StartOrder starts a canary. What it leaves out of the policy stays as it is in force.
type StartOrder struct {
	Model    string `json:"model"`
	Strategy string `json:"strategy,omitempty"`
	// Tuning has the names of the config's tuning section.
	Tuning map[string]float64 `json:"tuning,omitempty"`
	Plan
}

// AbortOrder stops a model's canary, or withdraws the policy that one has left in force.
type AbortOrder struct {
	// Model may be empty while there is only one to choose from.
	Model string `json:"model,omitempty"`
}

// Receipt is the answer to an order.
type Receipt struct {
	Canary  Status `json:"canary"`
	Warning string `json:"warning,omitempty"`
}

// Start checks an order and gives the new policy its first share.
func (k *Keeper) Start(ctx context.Context, order StartOrder) (Receipt, error) {
	cfg := k.options.Config()
	model, exists := cfg.Models[order.Model]
	if !exists {
		advice := ""
		if meant, found := config.Closest(order.Model, maps.Keys(cfg.Models)); found {
			advice = "; did you mean " + meant + "?"
		}
		return Receipt{}, admin.Refuse(http.StatusNotFound, "the config has no model %q%s", order.Model, advice)
	}
	if len(model.Targets) < 2 {
		return Receipt{}, admin.Refuse(http.StatusConflict, "%s has one target, so every policy routes it alike", order.Model)
	}
	plan, err := order.checked()
	if err != nil {
		return Receipt{}, err
	}
	return k.obey(ctx, order.Model, func(before Canary, found bool) (changes, error) {
		c := Canary{
			ID: rand.Uint32(), Model: order.Model, Configured: model.Policy(), Old: model.Policy(), Plan: plan,
			State: Running, Since: k.options.Clock().UTC(),
		}
		if found && before.Configured == c.Configured {
			c.Old = before.InForce()
		}
		if c.New, err = cfg.VaryPolicy(c.Model, c.Old, order.Strategy, order.Tuning); err != nil {
			return nil, admin.Refuse(http.StatusBadRequest, "%v", err)
		}
		switch blind := k.options.Blind(); {
		case before.State == Running:
			return nil, admin.Refuse(http.StatusConflict, "%s has a canary running; wait for its verdict, or abort it", c.Model)
		case c.New == c.Old:
			return nil, admin.Refuse(http.StatusConflict, "%s has that policy already; give another strategy or tuning", c.Model)
		case blind != "":
			return nil, admin.Refuse(http.StatusConflict, "a canary could not be judged: %s", blind)
		}
		return ordered(c), nil
	})
}

func (p Plan) checked() (Plan, error) {
	p.StepSeconds, p.MinRequests = cmp.Or(p.StepSeconds, DefaultPlan.StepSeconds), cmp.Or(p.MinRequests, DefaultPlan.MinRequests)
	if len(p.Steps) == 0 {
		p.Steps = DefaultPlan.Steps
	}
	before := 0.0
	for i, percent := range p.Steps {
		if percent <= before || percent >= 100 || i >= MaxSteps {
			return p, admin.Refuse(http.StatusBadRequest,
				"the steps are up to %d rising percentages above 0 and below 100, such as 5,25,50; all the traffic follows the last", MaxSteps)
		}
		before = percent
	}
	if p.StepSeconds < 1 || p.StepSeconds > longestStep.Seconds() {
		return p, admin.Refuse(http.StatusBadRequest, "a step lasts from 1s to %.0fh", longestStep.Hours())
	}
	if p.MinRequests < fewestRequests {
		return p, admin.Refuse(http.StatusBadRequest, "a step can't be judged on fewer than %d requests in each arm", fewestRequests)
	}
	return p, nil
}

// Abort carries out an AbortOrder.
func (k *Keeper) Abort(ctx context.Context, order AbortOrder) (Receipt, error) {
	if order.Model == "" {
		// Withdrawing a completed policy moves all of a model's traffic, so that takes its name.
		running := k.book().running()
		if len(running) != 1 {
			return Receipt{}, admin.Refuse(http.StatusConflict, "%d canaries are running; name the model", len(running))
		}
		order.Model = running[0].Model
	}
	return k.obey(ctx, order.Model, func(c Canary, found bool) (changes, error) {
		switch {
		case !found || !c.overridesConfig():
			return nil, admin.Refuse(http.StatusNotFound, "%q has no canary running, and no policy in force but the config's", order.Model)
		case c.State == Running:
			c.stop(Aborted, "the operator stopped it", k.options.Clock())
		default:
			c.yieldToConfig(Aborted, "the operator went back to the config's policy", k.options.Clock())
		}
		return ordered(c), nil
	})
}

func (k *Keeper) obey(ctx context.Context, model string, decide func(c Canary, found bool) (changes, error)) (Receipt, error) {
	if err := k.write(model, decide); err != nil {
		return Receipt{}, err
	}
	if err := k.rollOut(ctx); err != nil {
		return Receipt{}, err
	}
	c, _ := k.book().latest(model)
	return Receipt{Canary: k.describe(c, new(tally)), Warning: k.entries.Tell(ctx)}, nil
}
