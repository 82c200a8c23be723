package fleet

import "time"

const (
	firstBan = 5 * time.Minute
	// mostDoublings makes the longest ban 80 minutes.
	mostDoublings = 4
	// strikeMemory is how long a failure lengthens the next ban.
	strikeMemory = 3 * time.Hour
	// hurry divides the bans of a deployment that has nowhere else to go.
	hurry = 10
)

// ban keeps the planner from adding replicas to a shard in which one has failed.
type ban struct {
	InForce bool      `json:"in_force"`
	Since   time.Time `json:"since"`
	Strikes int       `json:"strikes"`
	Reason  string    `json:"reason"`
}

// strike counts failures that come together as one.
func (b *ban) strike(now time.Time, reason string) {
	if !b.InForce {
		*b = ban{InForce: true, Since: now, Strikes: b.Strikes + 1, Reason: reason}
	}
}

func (b ban) until(short bool) time.Time {
	length := firstBan << min(b.Strikes-1, mostDoublings)
	if short {
		length /= hurry
	}
	return b.Since.Add(length)
}

func (b *ban) age(now time.Time, short bool) {
	if b.InForce && !now.Before(b.until(short)) {
		b.InForce = false
	}
	if now.Sub(b.Since) > strikeMemory {
		*b = ban{}
	}
}
