package routing

import (
	"strings"
	"time"
)

// Limits bound what a backend is sent, or what a tenant may send, over the whole fleet. Zero is no limit.
type Limits struct {
	Concurrency int `json:"concurrency,omitempty"`
	RPM         int `json:"rpm,omitempty"`
	TPM         int `json:"tpm,omitempty"`
}

// Priority orders the requests that wait for room. The zero value is below all and stands for no request.
type Priority uint8

// The priorities.
const (
	Low Priority = iota + 1
	Normal
	High
)

// Priorities lists every priority, highest first.
var Priorities = []Priority{High, Normal, Low}

func (p Priority) String() string { return [...]string{"none", "low", "normal", "high"}[p] }

// ParsePriority reads a priority in any letter case.
func ParsePriority(text string) (Priority, bool) {
	for _, priority := range Priorities {
		if strings.EqualFold(text, priority.String()) {
			return priority, true
		}
	}
	return 0, false
}

// seats counts the requests in flight on something that every replica shares.
type seats struct {
	// own is exact. peers is as of their last reports, when own was ownThen.
	own, peers, ownThen int
	// wantedBy is the highest priority that waits for a seat here, and peersWanting the replicas where any does.
	wantedBy     Priority
	peersWanting int
}

func (s *seats) taken() int { return s.own + s.peers }

// hasRoom can't ask the other replicas. So that they don't all take the same free seats, each takes only its
// part of those between two reports, and gives up what it holds beyond a fair share while others wait.
func (s *seats) hasRoom(limit float64, replicas int) bool {
	own := float64(s.own)
	return float64(s.taken()+1) <= limit &&
		own < float64(s.ownThen)+(limit-float64(s.ownThen+s.peers))/float64(replicas) &&
		own < limit/float64(1+s.peersWanting)
}

// bucket holds a minute's allowance and refills steadily. Each replica has a copy, and takes from it what the
// others report, so a burst that slips through between two reports is paid back.
type bucket struct {
	// used is what has not yet been refilled, as of updated.
	used    float64
	updated time.Time
	// total is all that this replica has taken.
	total float64
}

func (b *bucket) refill(perMinute int, now time.Time) {
	if elapsed := now.Sub(b.updated); elapsed != 0 {
		b.used, b.updated = max(b.used-elapsed.Minutes()*float64(perMinute), 0), now
	}
}

// wait is how long until amount can be taken. More than the whole allowance can be taken from a full bucket.
func (b *bucket) wait(amount float64, perMinute int, now time.Time) time.Duration {
	if perMinute == 0 {
		return 0
	}
	b.refill(perMinute, now)
	allowance := float64(perMinute)
	return time.Duration(max(b.used+min(amount, allowance)-allowance, 0) / allowance * float64(time.Minute))
}

// take also gives back, when amount is negative.
func (b *bucket) take(amount float64, perMinute int, now time.Time) {
	if perMinute > 0 {
		b.refill(perMinute, now)
		b.used, b.total = max(b.used+amount, 0), b.total+amount
	}
}

// quota is the use of one backend's or one tenant's Limits.
type quota struct {
	limits Limits
	seats
	requests, tokens bucket
	lastCharged      time.Time
}

// A nil quota has no limits.
func (q *quota) hasSeat(replicas int) bool {
	return q == nil || q.limits.Concurrency == 0 || q.hasRoom(float64(q.limits.Concurrency), replicas)
}

func (q *quota) rateWait(tokens float64, now time.Time) time.Duration {
	if q == nil {
		return 0
	}
	return max(q.requests.wait(1, q.limits.RPM, now), q.tokens.wait(tokens, q.limits.TPM, now))
}

func (q *quota) charge(requests, tokens float64, now time.Time) {
	if q != nil {
		q.lastCharged = now
		q.requests.take(requests, q.limits.RPM, now)
		q.tokens.take(tokens, q.limits.TPM, now)
	}
}

// quotaKey names a quota in reports.
type quotaKey string

func backendQuota(name string) quotaKey { return quotaKey("backend/" + name) }
func tenantQuota(name string) quotaKey  { return quotaKey("tenant/" + name) }
