package placement

import "fmt"

// Plan says where replicas should run.
type Plan struct {
	// Replicas has no entry of zero.
	Replicas Counts `json:"replicas"`
	// HourlyPrice is in US dollars.
	HourlyPrice float64 `json:"hourly_price"`
	// Shortfalls has an entry for each deployment that is not placed in full, in order of name.
	Shortfalls []Shortfall `json:"shortfalls,omitempty"`
}

// ResourceExhausted is the code of every Shortfall.
const ResourceExhausted = "RESOURCE_EXHAUSTED"

// Limit names a rule that can keep a replica out of a pool.
type Limit string

// The limits, named as in the config file where it has a field for them.
const (
	LimitAccelerator Limit = "accelerators"
	LimitNode        Limit = "gpus_per_node"
	LimitScope       Limit = "scope"
	LimitRegions     Limit = "regions"
	LimitCompliance  Limit = "compliance"
	LimitTier        Limit = "tiers"
	LimitGPUPrice    Limit = "max_price_per_gpu_hour"
	LimitHourlyPrice Limit = "max_price_per_hour"
	LimitOffSpot     Limit = "min_off_spot"
	LimitSpread      Limit = "spread"
	LimitCapacity    Limit = "capacity"
	LimitQuota       Limit = "quota"
	LimitRegionQuota Limit = "region_quota"
	LimitUnavailable Limit = "unavailable"
)

// Shortfall explains the replicas of one deployment that have no place.
type Shortfall struct {
	Code       string `json:"code"`
	Deployment string `json:"deployment"`
	Wanted     int    `json:"wanted"`
	Placed     int    `json:"placed"`
	// Limit is the one that binds, and Reason says how.
	Limit  Limit  `json:"limit"`
	Reason string `json:"reason"`
	// Fix is the smallest change found that would place the rest, in words and then as data.
	Fix     string   `json:"fix"`
	Changes []Change `json:"changes"`
}

func (s Shortfall) String() string {
	return fmt.Sprintf("%s: %s has %d of %d replicas: %s; to fit, %s", s.Code, s.Deployment, s.Placed, s.Wanted, s.Reason, s.Fix)
}
