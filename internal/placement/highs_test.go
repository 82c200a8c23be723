//go:build components || placement

package placement

import (
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// formulation is a problem in the LP file format. It is written from the definitions, and models spread
// differently from the solver.
type formulation struct {
	// sums holds each level of the score.
	sums                   [levels]string
	rows, bounds, integers strings.Builder
	// shards maps a variable to its deployment and pool.
	shards map[string][2]string
	// constant is the cost of moving replicas out of pools that can't keep them.
	constant float64
	limit    time.Duration
}

func (f *formulation) row(format string, args ...any) { fmt.Fprintf(&f.rows, format+"\n", args...) }

func (f *formulation) integer(name string, most int) {
	fmt.Fprintf(&f.bounds, "0 <= %s <= %d\n", name, most)
	fmt.Fprintln(&f.integers, name)
}

func formulate(p Problem) *formulation {
	f := &formulation{shards: map[string][2]string{}}
	inPool, inRegion, everywhere := map[string]string{}, map[string]string{}, ""
	for i, d := range p.Deployments {
		all, spot, price, inDomain := "", "", "", map[string]string{}
		for j, pool := range p.Pools {
			running, alone := p.Current[d.Name][pool.Name], p
			alone.Pools, alone.Deployments = []Pool{pool}, []Deployment{d}
			if Check(alone, Counts{d.Name: {pool.Name: 1}}) != nil {
				f.constant += float64(running) * p.Weights.Move * pool.HourlyPrice(&d)
				continue
			}
			x, gpus := fmt.Sprintf("x%d_%d", i, j), d.Accelerators[pool.Accelerator]
			times := func(factor any) string { return fmt.Sprintf(" + %v %s", factor, x) }
			most, capped := p.Caps[d.Name][pool.Name]
			if !capped {
				most = d.Replicas
			}
			f.integer(x, most)
			f.shards[x] = [2]string{d.Name, pool.Name}
			f.sums[cost] += times(replicaCost(p, &d, &pool))
			if running > 0 {
				f.row("%s + moved_%[1]s >= %d", x, running)
				f.sums[cost] += fmt.Sprintf(" + %v moved_%s", p.Weights.Move*pool.HourlyPrice(&d), x)
			}
			all, price, everywhere = all+times(1), price+times(pool.HourlyPrice(&d)), everywhere+times(gpus)
			inDomain[pool.Domain] += times(1)
			inPool[pool.Name] += times(pool.Footprint(gpus))
			inRegion[pool.Region] += times(gpus)
			if pool.Tier == Spot {
				spot += times(1)
			}
		}
		unplaced := fmt.Sprint("unplaced", i)
		f.integer(unplaced, d.Replicas)
		f.row("%s + %s = %d", all, unplaced, d.Replicas)
		f.sums[levelOf(&d)] += " + " + unplaced
		f.atMost(spot, float64(d.MaxOnSpot()), d.MinOffSpot > 0)
		f.atMost(price, d.MaxPricePerHour, d.MaxPricePerHour > 0)
		f.spread(i, &d, inDomain)
	}
	for _, pool := range p.Pools {
		f.atMost(inPool[pool.Name], float64(pool.GPUs), true)
	}
	for _, region := range slices.Sorted(maps.Keys(p.Quota.Regions)) {
		f.atMost(inRegion[region], float64(p.Quota.Regions[region]), true)
	}
	if p.Quota.GPUs != nil {
		f.atMost(everywhere, float64(*p.Quota.GPUs), true)
	}
	return f
}

func (f *formulation) atMost(sum string, most float64, applies bool) {
	if applies && sum != "" {
		f.row("%s <= %v", sum, most)
	}
}

func (f *formulation) spread(i int, d *Deployment, inDomain map[string]string) {
	if d.Spread == 1 || d.Replicas < 2 {
		return
	}
	used := ""
	for j, domain := range slices.Sorted(maps.Keys(inDomain)) {
		y := fmt.Sprintf("y%d_%d", i, j)
		f.integer(y, 1)
		f.row("%s - %s >= 0", inDomain[domain], y)
		used += " + " + y
	}
	if d.Spread > 1 {
		f.row("%s + unplaced%d >= %d", used, i, min(d.Spread, d.Replicas))
		return
	}
	lacks := fmt.Sprint("unspread", i)
	f.integer(lacks, 1)
	f.row("%s + 2 %s >= 2", used, lacks)
	f.sums[unspread] += " + " + lacks
}

// verdict is what HiGHS makes of a problem.
type verdict struct {
	// Score is that of its placement, and Bound is the least cost that it has not ruled out.
	Score score
	Bound float64
	// CPU is the time of all its runs.
	CPU time.Duration
	// Proved is false if some run met the time limit.
	Proved bool
}

// askHiGHS minimises each level in turn. It first tries for every replica placed and spread, which where it
// holds needs only one run. The limit is on each run's wall time.
func askHiGHS(t *testing.T, p Problem, limit time.Duration) verdict {
	t.Helper()
	f, v := formulate(p), verdict{Proved: true}
	f.limit = limit
	var settled score
	replicas := f.minimise(t, cost, settled, &v)
	if replicas == nil {
		for level := range levels {
			if f.sums[level] == "" && level < cost {
				continue
			}
			found := f.minimise(t, level, settled, &v)
			if found != nil {
				replicas = found
			} else if v.Proved || replicas == nil {
				t.Fatalf("HiGHS found no placement at level %d", level)
			}
			settled = judge(p, replicas)
		}
	}
	if err := Check(p, replicas); err != nil {
		t.Fatalf("the formulation allows what Check does not: %v", err)
	}
	v.Score = judge(p, replicas)
	return v
}

var (
	dualBound = regexp.MustCompile(`Dual bound\s+(\S+)`)
	valueLine = regexp.MustCompile(`(?m)^(x\d+_\d+) (\S+)$`)
)

// minimise runs HiGHS on one level, with the earlier ones held. It returns nil if HiGHS finds no placement.
func (f *formulation) minimise(t *testing.T, level int, settled score, v *verdict) Counts {
	t.Helper()
	held := ""
	for earlier, sum := range f.sums[:level] {
		if sum != "" {
			held += fmt.Sprintf("%s <= %v\n", sum, settled[earlier])
		}
	}
	folder := t.TempDir()
	model, solution := filepath.Join(folder, "model.lp"), filepath.Join(folder, "solution")
	text := "min\n" + f.sums[level] + "\nst\n" + f.rows.String() + held + "bounds\n" + f.bounds.String() + "general\n" + f.integers.String() + "end\n"
	if err := os.WriteFile(model, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	highs := exec.CommandContext(t.Context(), "highs", model, "--solution_file", solution, "--threads", "1", "--time_limit", fmt.Sprint(f.limit.Seconds()))
	highs.Dir = folder // It leaves a log where it runs.
	log, err := highs.CombinedOutput()
	written, readErr := os.ReadFile(solution)
	if readErr != nil {
		t.Fatalf("highs (scripts/with-tools highs fetches it): %v\n%s", err, log)
	}
	v.CPU += highs.ProcessState.UserTime() + highs.ProcessState.SystemTime()
	v.Proved = v.Proved && !strings.Contains(string(written), "Time limit")
	if bound := dualBound.FindSubmatch(log); bound != nil && level == cost {
		v.Bound = mustFloat(t, string(bound[1])) + f.constant
	}
	if !strings.Contains(string(written), "\nFeasible\n") {
		return nil
	}
	replicas := Counts{}
	for _, line := range valueLine.FindAllStringSubmatch(string(written), -1) {
		if n := int(math.Round(mustFloat(t, line[2]))); n > 0 {
			replicas.Set(f.shards[line[1]][0], f.shards[line[1]][1], n)
		}
	}
	return replicas
}

func mustFloat(t testing.TB, text string) float64 {
	t.Helper()
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		t.Fatal(err)
	}
	return number
}

// compareWithHiGHS requires as many replicas placed and spread, and returns how far the objective is above
// HiGHS's bound on the optimum.
func compareWithHiGHS(t *testing.T, name string, got score, want verdict) (gap float64) {
	t.Helper()
	switch order := slices.Compare(got[:cost], want.Score[:cost]); {
	case order > 0:
		t.Errorf("%s: unplaced by priority, and unspread: %v, but HiGHS has %v", name, got[:cost], want.Score[:cost])
	case order < 0 && want.Proved:
		t.Errorf("%s: %v beats what HiGHS proved, %v, so the formulation is wrong", name, got, want.Score)
	case order == 0 && got[cost] > want.Bound+1e-6:
		gap = got[cost]/want.Bound - 1
	}
	if gap > 0.03 {
		t.Errorf("%s: the objective is %.2f%% above the optimum", name, 100*gap)
	}
	return gap
}
