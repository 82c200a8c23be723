package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tradewind/internal/config"
	"tradewind/internal/fleet"
	"tradewind/internal/placement"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show where replicas would run, and what they would cost",
		Long: "Show where each deployment's replicas would run, their cost, and the difference\n" +
			"from what runs. It exits with 1 if some replica has no place. It changes\nnothing, and needs no server and no key.",
		Example: "  tradewind plan\n  tradewind plan --without us-virginia",
		Args:    configNamedByFlag,
	}
	path := configFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the plan as JSON")
	without := cmd.Flags().StringSlice("without", nil, "plan again with a `REGION` lost (may be repeated)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.LoadOffline(*path)
		if err != nil {
			return err
		}
		if len(cfg.Deployments) == 0 {
			return fmt.Errorf("%s has no deployments to place; add pools and deployments, as in docs/placement.md", *path)
		}
		report, err := makePlan(cfg, *without)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.print(cmd.OutOrStdout())
		}
		return errors.Join(err, report.exhausted())
	}
	return cmd
}

type planReport struct {
	// Without holds the regions taken as lost. With any, "before" is the plan that has them, and not what runs.
	Without           []string              `json:"without,omitempty"`
	Rows              []planRow             `json:"placements"`
	HourlyPrice       float64               `json:"hourly_price"`
	HourlyPriceBefore float64               `json:"hourly_price_before"`
	Start             int                   `json:"start"`
	Stop              int                   `json:"stop"`
	Shortfalls        []placement.Shortfall `json:"shortfalls"`
}

// planRow is one deployment in one pool. What the config no longer has is known only by name.
type planRow struct {
	Pool           string         `json:"pool"`
	Region         string         `json:"region,omitempty"`
	Accelerator    string         `json:"accelerator,omitempty"`
	Tier           placement.Tier `json:"tier,omitempty"`
	Deployment     string         `json:"deployment"`
	Replicas       int            `json:"replicas"`
	ReplicasBefore int            `json:"replicas_before"`
	GPUs           int            `json:"gpus"`
	HourlyPrice    float64        `json:"hourly_price"`
}

func makePlan(cfg *config.Config, without []string) (report planReport, err error) {
	for _, region := range without {
		if err := checkPlanRegion(cfg, region); err != nil {
			return report, err
		}
	}
	problem := cfg.PlacementProblem()
	if problem.Current, problem.Caps, err = fleet.Running(cfg.StateDir); err != nil {
		return report, fmt.Errorf("read what runs: %w", err)
	}
	plan, err := placement.Solve(problem)
	if err == nil && len(without) > 0 {
		problem.Current = plan.Replicas
		problem.Pools = slices.DeleteFunc(problem.Pools, func(p placement.Pool) bool { return slices.Contains(without, p.Region) })
		plan, err = placement.Solve(problem)
	}
	report = planReport{Without: without, Rows: []planRow{}, Shortfalls: append([]placement.Shortfall{}, plan.Shortfalls...)}
	report.compare(cfg, problem.Current, plan.Replicas)
	return report, err
}

func checkPlanRegion(cfg *config.Config, region string) error {
	if _, known := cfg.Regions[region]; known {
		return nil
	}
	if meant, found := config.Closest(region, maps.Keys(cfg.Regions)); found {
		return fmt.Errorf("--without: unknown region %q; did you mean %s?", region, meant)
	}
	return fmt.Errorf("--without: unknown region %q; the regions are %s", region, strings.Join(slices.Sorted(maps.Keys(cfg.Regions)), ", "))
}

func (r *planReport) compare(cfg *config.Config, before, after placement.Counts) {
	for _, counts := range []placement.Counts{before, after} {
		for deployment, byPool := range counts {
			for pool, n := range byPool {
				if n > 0 {
					r.Rows = append(r.Rows, planRow{Pool: pool, Deployment: deployment})
				}
			}
		}
	}
	slices.SortFunc(r.Rows, func(a, b planRow) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Deployment, b.Deployment))
	})
	r.Rows = slices.Compact(r.Rows)
	for i := range r.Rows {
		row := &r.Rows[i]
		pool, deployment := cfg.Pools[row.Pool].Pool, cfg.Deployments[row.Deployment].Deployment
		row.Region, row.Accelerator, row.Tier = pool.Region, pool.Accelerator, pool.Tier
		row.Replicas, row.ReplicasBefore = after[row.Deployment][row.Pool], before[row.Deployment][row.Pool]
		row.GPUs = row.Replicas * deployment.Accelerators[pool.Accelerator]
		row.HourlyPrice = float64(row.Replicas) * pool.HourlyPrice(&deployment)
		r.HourlyPrice += row.HourlyPrice
		r.HourlyPriceBefore += float64(row.ReplicasBefore) * pool.HourlyPrice(&deployment)
		r.Start += max(row.Replicas-row.ReplicasBefore, 0)
		r.Stop += max(row.ReplicasBefore-row.Replicas, 0)
	}
}
