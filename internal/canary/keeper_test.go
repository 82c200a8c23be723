package canary

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/replicated"
	"tradewind/internal/routing"
	"tradewind/internal/store"
)

const twoModels = `
backends: {a: {url: "http://a/v1"}, b: {url: "http://b/v1"}}
models:
  m: {strategy: ordered, targets: [{backend: a, price: {input: 2, output: 2}}, {backend: b, price: {input: 1, output: 1}}]}
  unpriced: {strategy: ordered, targets: [{backend: a}, {backend: b}]}
`

// xdsReplica is a Keeper that moves only when it is told to.
type xdsReplica struct {
	*Keeper
	t      *testing.T
	config *config.Config
	now    time.Time
	blind  string
	amend  func(*routing.Record)
}

func openReplica(t *testing.T, name, stateDir string, shared store.Store) *xdsReplica {
	t.Helper()
	x := &xdsReplica{t: t, now: epoch, amend: func(*routing.Record) {}}
	x.edit("", "")
	var err error
	x.Keeper, err = Open(t.Context(), Options{
		Replica: replicated.Replica{Name: name, Fleet: func() string { return "" }, StateDir: stateDir, Store: shared, Log: slog.New(slog.DiscardHandler)},
		Config:  func() *config.Config { return x.config }, Blind: func() string { return x.blind }, Clock: func() time.Time { return x.now },
		Amend: func(_ context.Context, amend func(*routing.Record)) error {
			x.amend = amend
			return nil
		},
	})
	x.must(err)
	return x
}

func (x *xdsReplica) must(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatal(err)
	}
}

func (x *xdsReplica) edit(from, to string) {
	x.t.Helper()
	var err error
	x.config, err = config.Parse("tradewind.yaml", []byte(strings.Replace(twoModels, from, to, 1)))
	x.must(err)
}

func (x *xdsReplica) start(strategy string) {
	x.t.Helper()
	_, err := x.Start(x.t.Context(), StartOrder{Model: "m", Strategy: strategy, Steps: []float64{25, 50}})
	x.must(err)
}

func (x *xdsReplica) served() *routing.Model {
	model := new(routing.Model)
	model.SetPolicy(x.config.Models["m"].Policy())
	x.amend(&routing.Record{Models: map[string]*routing.Model{"m": model}})
	return model
}

// passStep posts a step's worth of traffic, and lets its time pass.
func (x *xdsReplica) passStep(canary behaviour) {
	x.t.Helper()
	counter := counterFor(x.served().Trial)
	newTraffic(1, usual, canary, 1).send(counter, x.served().Trial, 2000)
	x.must(counter.post(x.t.Context(), x.options.Replica.Store, "extproc"))
	x.now = x.now.Add(DefaultPlan.StepTime())
	x.must(x.advance(x.t.Context()))
}

func (x *xdsReplica) expect(state State, inForce routing.Strategy, share float64) Canary {
	x.t.Helper()
	c, _ := x.book().latest("m")
	model, gotShare := x.served(), 0.0
	if model.Trial != nil {
		gotShare = model.Trial.Share
	}
	if c.State != state || model.Strategy != inForce || gotShare != share {
		x.t.Fatalf("want %s, %s in force and a share of %v; got %s (%s), %s and %v", state, inForce, share, c.State, c.Reason, model.Strategy, gotShare)
	}
	return c
}

var (
	better = behaviour{wait: usual.wait / 2, cost: usual.cost / 2}
	worse  = behaviour{errorRate: 0.5}
)

func TestACompletedPolicyStaysInForce(t *testing.T) {
	folder := t.TempDir()
	x := openReplica(t, "x", folder, store.NewMemory())
	x.start("argmin")
	x.passStep(better)
	x = openReplica(t, "restarted", folder, store.NewMemory())
	x.now = epoch.Add(DefaultPlan.StepTime())
	x.expect(Running, routing.Ordered, 0.5)
	x.passStep(better)
	x.expect(Completed, routing.Argmin, 0)

	x.start("score")
	x.passStep(worse)
	x = openReplica(t, "restarted again", folder, store.NewMemory())
	if c := x.expect(RolledBack, routing.Argmin, 0); !strings.Contains(c.Reason, "failed") || c.Figures.New.Errors == 0 {
		t.Errorf("the verdict is %q, on %+v", c.Reason, c.Figures)
	}
	_, err := x.Abort(t.Context(), AbortOrder{Model: "m"})
	x.must(err)
	x.expect(Aborted, routing.Ordered, 0)
}

func TestEditsThatEndACanary(t *testing.T) {
	for reason, edit := range map[string][2]string{
		"strategy or tuning was edited": {"strategy: ordered", "tuning: {price: 0.9}, strategy: ordered"},
		"now the config's":              {"strategy: ordered", "strategy: argmin"},
		"has no input or output price":  {", price: {input: 2, output: 2}", ""},
		"removed":                       {"  m:", "  renamed:"},
	} {
		x := openReplica(t, "x", t.TempDir(), store.NewMemory())
		x.start("argmin")
		x.edit("input: 1", "input: 3")
		x.must(x.advance(t.Context()))
		x.expect(Running, routing.Ordered, 0.25)

		x.edit(edit[0], edit[1])
		x.must(x.advance(t.Context()))
		x.edit("", "")
		if c := x.expect(Ended, routing.Ordered, 0); !strings.Contains(c.Reason, reason) {
			t.Errorf("want %q, got %q", reason, c.Reason)
		}
	}
}

func TestOneReplicaJudgesAndCannotUndoAnAbort(t *testing.T) {
	shared := store.NewMemory()
	judge := openReplica(t, "judge", t.TempDir(), shared)
	judge.start("argmin")
	judge.must(judge.advance(t.Context()))
	other := openReplica(t, "other", t.TempDir(), shared)
	other.passStep(better)
	other.expect(Running, routing.Ordered, 0.25)

	_, err := other.Abort(t.Context(), AbortOrder{})
	other.must(err)
	judge.passStep(better)
	judge.expect(Running, routing.Ordered, 0.5)
	for _, x := range []*xdsReplica{judge, other} {
		x.entries.Tell(t.Context())
		x.must(x.advance(t.Context()))
		x.expect(Aborted, routing.Ordered, 0)
	}
}

func TestABlindJudgeHoldsAndSaysSo(t *testing.T) {
	x := openReplica(t, "x", t.TempDir(), store.NewMemory())
	x.start("argmin")
	x.blind = "no extproc is reporting"
	x.passStep(better)
	x.expect(Running, routing.Ordered, 0.25)
	if report, err := x.Report(t.Context(), nil); err != nil || report.Blind != x.blind {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestRefusedOrders(t *testing.T) {
	x := openReplica(t, "x", t.TempDir(), store.NewMemory())
	for want, order := range map[string]StartOrder{
		"did you mean unpriced?":                 {Model: "unprised", Strategy: "score"},
		"did you mean argmin?":                   {Model: "m", Strategy: "argmim"},
		"did you mean price?":                    {Model: "m", Tuning: map[string]float64{"prise": 1}},
		"tuning.min_availability: ":              {Model: "m", Tuning: map[string]float64{"min_availability": 2}},
		"nothing to choose by":                   {Model: "m", Tuning: map[string]float64{"price": 0, "latency": 0, "reliability": 0}},
		"strategy score compares prices; write ": {Model: "unpriced", Strategy: "score"},
		"has that policy already":                {Model: "m", Strategy: "ordered"},
		"rising percentages":                     {Model: "m", Strategy: "score", Plan: Plan{Steps: []float64{25, 5}}},
		"below 100":                              {Model: "m", Strategy: "score", Plan: Plan{Steps: []float64{100}}},
		"a step lasts":                           {Model: "m", Strategy: "score", Plan: Plan{StepSeconds: -1}},
		"fewer than 20":                          {Model: "m", Strategy: "score", Plan: Plan{MinRequests: 3}},
	} {
		if _, err := x.Start(t.Context(), order); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	x.start("argmin")
	if _, err := x.Start(t.Context(), StartOrder{Model: "m", Strategy: "score"}); err == nil || !strings.Contains(err.Error(), "has a canary running") {
		t.Errorf("a second canary got %v", err)
	}
}
