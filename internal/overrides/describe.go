package overrides

import (
	"fmt"
	"time"
)

// Describe is a sentence, with any time in zone.
func (o Override) Describe(zone *time.Location) string {
	switch {
	case o.Drain != nil && o.Drain.Moved >= 1:
		return o.Backend + " is drained"
	case o.Drain != nil:
		return fmt.Sprintf("%s is draining at %.4g%% a minute", o.Backend, o.Drain.Rate*100)
	case o.Weight != nil && o.Model != "":
		return fmt.Sprintf("%s has weight %d for %s", o.Backend, *o.Weight, o.Model)
	case o.Weight != nil:
		return fmt.Sprintf("%s has weight %d", o.Backend, *o.Weight)
	case o.Until.IsZero():
		return o.Backend + " is disabled"
	default:
		return o.Backend + " is disabled until " + o.Until.In(zone).Format(time.DateTime+" MST")
	}
}
