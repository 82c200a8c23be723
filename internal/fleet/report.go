package fleet

import (
	"time"

	"tradewind/internal/placement"
	"tradewind/internal/replicated"
)

// Report is the answer of the plan call.
type Report struct {
	// Paused says why no xds replica may act, as far as this one knows.
	Paused string `json:"paused,omitempty"`
	// HourlyPrice is in US dollars, here and below. It covers every replica that has not yet stopped.
	HourlyPrice float64            `json:"hourly_price"`
	Deployments []DeploymentReport `json:"deployments"`
}

// Counts are replicas by phase. Failing includes the lost, and Draining those that are stopping.
type Counts struct {
	Planned  int `json:"planned"`
	Starting int `json:"starting"`
	Ready    int `json:"ready"`
	Failing  int `json:"failing"`
	Draining int `json:"draining"`
}

// DeploymentReport is one deployment over all pools.
type DeploymentReport struct {
	Name string `json:"name"`
	// Wanted is the config's replicas.
	Wanted int `json:"wanted"`
	Counts
	HourlyPrice float64              `json:"hourly_price"`
	Shortfall   *placement.Shortfall `json:"shortfall,omitempty"`
	Shards      []ShardReport        `json:"shards"`
}

// ShardReport is one deployment in one pool.
type ShardReport struct {
	Pool   string `json:"pool"`
	Region string `json:"region"`
	Driver string `json:"driver"`
	Counts
	HourlyPrice float64 `json:"hourly_price"`
	// Problem is the driver's latest error.
	Problem string `json:"problem,omitempty"`
	// Avoided says why no replica is added here before AvoidedUntil.
	Avoided      string    `json:"avoided,omitempty"`
	AvoidedUntil time.Time `json:"avoided_until,omitzero"`
	Replicas     []Replica `json:"replicas"`
}

func (c *Counts) add(s *shard) {
	c.Planned += s.Planned
	c.Starting += s.count(Starting)
	c.Ready += s.count(Ready)
	c.Failing += s.count(Failing, Lost)
	c.Draining += s.count(Draining, Stopping)
}

func (d deployment) report(name string, wanted int) DeploymentReport {
	report := DeploymentReport{Name: name, Wanted: wanted, Shortfall: d.Shortfall, Shards: []ShardReport{}}
	for _, s := range inOrder(d.Shards) {
		if s.Planned == 0 && len(s.Replicas) == 0 && !s.Ban.InForce {
			continue
		}
		row := ShardReport{
			Pool: s.Pool, Region: s.Region, Driver: s.Driver.Name(), Problem: s.Problem,
			Replicas: []Replica{},
		}
		if s.Ban.InForce {
			row.Avoided, row.AvoidedUntil = s.Ban.Reason, s.Ban.until(d.Shortfall != nil)
		}
		for _, r := range s.Replicas {
			if row.Replicas = append(row.Replicas, r.Replica); r.Instance != "" {
				row.HourlyPrice += s.HourlyPrice
			}
		}
		row.add(s)
		report.add(s)
		report.HourlyPrice += row.HourlyPrice
		report.Shards = append(report.Shards, row)
	}
	return report
}

// Running reads the checkpoint in a state folder, and changes nothing. It returns the replicas that fill a place
// in the plan, and the caps on the shards that are being avoided, as placement.Problem takes them.
func Running(stateDir string) (current, caps placement.Counts, err error) {
	saved, err := replicated.Saved[deployment](stateDir, stateName, stateFormat)
	caps = placement.Counts{}
	for _, s := range state(saved).shards() {
		if s.Ban.InForce && time.Now().Before(s.Ban.until(saved[s.Deployment].Shortfall != nil)) {
			caps.Set(s.Deployment, s.Pool, s.count(placed...))
		}
	}
	return state(saved).counts(), caps, err
}
