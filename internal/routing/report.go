package routing

import (
	"errors"
	"fmt"
	"math"
	"time"

	"tradewind/internal/llm"
)

// ReportFormat is the version of Report's JSON form.
const ReportFormat = 1

// reportWindow keeps targets that nothing happened to out of reports.
const reportWindow = 30 * time.Second

// Report is what one replica tells the others. It holds running totals and durations, never increments or
// instants, so it is safe to write or read twice and does not depend on the clocks agreeing.
type Report struct {
	Format int    `json:"format"`
	Region string `json:"region"`
	// Sequence grows with each report, which shows that its replica is alive.
	Sequence uint64                   `json:"sequence"`
	Targets  map[string]*TargetReport `json:"targets,omitempty"`
	Quotas   map[quotaKey]QuotaReport `json:"quotas,omitempty"`
	// Verdicts is keyed by model.
	Verdicts map[Pattern][numParts]Verdicts `json:"verdicts,omitempty"`
}

// SeatsReport is one replica's part of a shared count.
type SeatsReport struct {
	InFlight int `json:"in_flight"`
	// Wanted says that requests are waiting for a seat.
	Wanted bool `json:"wanted,omitempty"`
}

func (s *seats) report() SeatsReport { return SeatsReport{s.own, s.wantedBy != 0} }

// QuotaReport is one replica's use of a backend's or a tenant's limits.
type QuotaReport struct {
	SeatsReport
	Requests BucketReport `json:"requests"`
	Tokens   BucketReport `json:"tokens"`
}

// BucketReport has all that one replica has taken, and what it believes the fleet to have used.
type BucketReport struct {
	Total float64 `json:"total"`
	Used  float64 `json:"used"`
}

// CapacityReport is the latest sign of strain.
type CapacityReport struct {
	Version       int64         `json:"version"`
	RejectedAbove float64       `json:"rejected_above"`
	RejectedAgo   time.Duration `json:"rejected_ago"`
	SlowAbove     float64       `json:"slow_above"`
}

// TargetReport is one replica's account of one target.
type TargetReport struct {
	// Cluster and KeyVersion keep what was true of an old address or key from being held against the new.
	Cluster    string `json:"cluster"`
	KeyVersion uint16 `json:"key_version"`
	SeatsReport
	Outlook  OutlookReport   `json:"outlook,omitzero"`
	Capacity *CapacityReport `json:"capacity,omitempty"`
	// Drain is how far an operator's drain has come.
	Drain *Drain `json:"drain,omitempty"`
	// Moved is how much traffic has been moved off, for whatever reason. Only Mirror reads it.
	Moved   float64            `json:"moved,omitempty"`
	Tallies [numMeasures]Tally `json:"tallies"`
	Breaker *BreakerReport     `json:"breaker,omitempty"`
	Pauses  []PauseReport      `json:"pauses,omitempty"`
}

// BreakerReport is the latest change to a breaker.
type BreakerReport struct {
	Version   int64         `json:"version"`
	OpenedAgo time.Duration `json:"opened_ago"`
	ReopensIn time.Duration `json:"reopens_in"`
	Relapses  int           `json:"relapses"`
	Proven    bool          `json:"proven"`
}

// PauseReport is the latest change to a pause.
type PauseReport struct {
	Version int64 `json:"version"`
	// Of is an endpoint, or the one past the last for the whole target.
	Of     llm.Endpoint  `json:"of"`
	EndsIn time.Duration `json:"ends_in"`
	Cause  llm.Class     `json:"cause"`
	Asked  bool          `json:"asked"`
}

// Report describes this replica now.
func (r *Router) Report() *Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	r.sequence++
	report := &Report{
		Format: ReportFormat, Region: r.record.Region, Sequence: r.sequence,
		Targets: map[string]*TargetReport{}, Quotas: map[quotaKey]QuotaReport{}, Verdicts: r.reportVerdicts(now),
	}
	for id, state := range r.targets {
		if account := state.report(now); account != nil {
			report.Targets[id] = account
		}
	}
	for key, q := range r.quotas {
		// A quota stays in the reports until its buckets would be full again.
		if q.own > 0 || q.wantedBy != 0 || now.Sub(q.lastCharged) < time.Minute {
			q.rateWait(0, now)
			report.Quotas[key] = QuotaReport{q.report(), BucketReport{q.requests.total, q.requests.used}, BucketReport{q.tokens.total, q.tokens.used}}
		}
	}
	return report
}

func (s *targetState) report(now time.Time) *TargetReport {
	var pauses []PauseReport
	for of := range numPauses {
		if p := &s.pauses[of]; now.Sub(p.until) < reportWindow {
			pauses = append(pauses, PauseReport{int64(p.version), of, p.until.Sub(now), p.cause, p.asked})
		}
	}
	b := &s.breaker
	troubled := b.onTrial() || now.Sub(b.reopens) < relapseMemory
	backend := s.target.Backend
	if s.own == 0 && s.wantedBy == 0 && now.Sub(s.lastActive) > reportWindow && !troubled && pauses == nil && backend.Drain == nil && s.evacuation.moved == 0 {
		return nil
	}
	account := &TargetReport{Cluster: backend.Cluster, KeyVersion: backend.KeyVersion, SeatsReport: s.seats.report(), Pauses: pauses}
	account.Outlook, account.Moved = s.outlook.report(), s.evacuation.moved
	if backend.Drain != nil {
		account.Drain = &Drain{ID: backend.Drain.ID, Rate: backend.Drain.Rate, Moved: s.evacuation.moved}
	}
	if c := &s.capacity; !math.IsInf(c.limit(now), 1) {
		account.Capacity = &CapacityReport{int64(c.version), c.rejectedAbove, now.Sub(c.rejectedAt), c.slowAbove * oneIf(c.isSlow(now))}
	}
	for m := range numMeasures {
		account.Tallies[m] = s.estimates[m].tally()
	}
	if troubled {
		account.Breaker = &BreakerReport{int64(b.version), now.Sub(b.opened), b.reopens.Sub(now), b.relapses, b.proven}
	}
	return account
}

// Validate rejects a report that no replica of this version would write.
func (report *Report) Validate() error {
	if report.Format != ReportFormat {
		return fmt.Errorf("its format is %d, not %d", report.Format, ReportFormat)
	}
	for _, account := range report.Targets {
		if account == nil || !account.plausible() {
			return errors.New("it has a figure that is out of range")
		}
	}
	return nil
}

func (t *TargetReport) plausible() bool {
	for _, tally := range t.Tallies {
		if tally.Sum < 0 || tally.Mean < 0 {
			return false
		}
	}
	for _, p := range t.Pauses {
		if p.Of >= numPauses || p.Cause >= llm.NumClasses || p.EndsIn > llm.MaxWait {
			return false
		}
	}
	if c := t.Capacity; c != nil && (c.RejectedAgo < -llm.MaxWait || min(c.RejectedAbove, c.SlowAbove) < 0) {
		return false
	}
	return t.InFlight >= 0 && t.Outlook.plausible() && (t.Breaker == nil || t.Breaker.ReopensIn <= longestOpen && t.Breaker.Relapses >= 0)
}
