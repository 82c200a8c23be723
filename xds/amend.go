package xds

import (
	"context"
	"maps"
	"slices"

	"tradewind/internal/routing"
)

// amendments are what is laid over the config, by name. A set is replaced, never changed.
type amendments struct {
	byName map[string]func(*routing.Record)
}

func (a *amendments) applyTo(record *routing.Record) *routing.Record {
	if a != nil {
		for _, name := range slices.Sorted(maps.Keys(a.byName)) {
			a.byName[name](record)
		}
	}
	return record
}

// Amend replaces the amendment of that name, in the records and the fallback routes, under this config and every
// later one. amend gets a linked record. It may be called at any time, and must not add or remove a target.
//
// No cluster comes or goes, so there is no order to keep and no need to wait for an edit that is rolling out.
func (s *Server) Amend(ctx context.Context, name string, amend func(*routing.Record)) error {
	return s.publish(context.WithoutCancel(ctx), func() {
		next := &amendments{map[string]func(*routing.Record){}}
		if s.options.amendments != nil {
			maps.Copy(next.byName, s.options.amendments.byName)
		}
		next.byName[name], s.options.amendments = amend, next
		s.announce()
	})
}
