package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tradewind/internal/routing"
)

// Each part of a run draws from a stream of its own, so that every policy meets the same requests at the same gateways.
const (
	arrivalStream = iota
	serverStream
	routerStream
)

type run struct {
	agenda
	setup *Setup
	// record has the present prices.
	record *routing.Record
	fleet  Fleet
	// indexOf maps a Target.Index to its place in fleet.Targets, which is also its place in servers.
	indexOf    map[int]int
	servers    []*server
	roundTrips [][]time.Duration
	picker     picker
	tally      *tally
	unfinished int
}

// Run plays a setup until its last request has ended.
func Run(setup *Setup) (*Result, error) {
	model, targets, err := setup.targets()
	if err == nil {
		err = setup.check(targets)
	}
	if err != nil {
		return nil, fmt.Errorf("can't simulate: %w", err)
	}
	r := &run{setup: setup, record: setup.Record, indexOf: map[int]int{}}
	r.fleet = Fleet{
		Model: model, Targets: slices.Clone(targets), Gateways: setup.Gateways,
		Now: func() time.Duration { return r.now }, Random: rand.New(rand.NewPCG(setup.Seed, routerStream)),
	}
	if len(setup.Gateways) == 0 {
		r.fleet.Gateways = []string{setup.Record.Region}
	}
	r.buildServers()
	if err := r.schedulePrices(); err != nil {
		return nil, fmt.Errorf("can't simulate: %w", err)
	}
	if setup.Rival != nil {
		r.picker = rival{r, setup.Rival(r.fleet)}
	} else {
		r.picker = newGateways(r)
	}

	random := rand.New(rand.NewPCG(setup.Seed, arrivalStream))
	requests := withSurges(setup.Requests, setup.Events, random)
	r.tally, r.unfinished = newTally(r, requests), len(requests)
	r.scheduleArrivals(requests, random)
	for r.unfinished > 0 {
		r.step()
	}
	return r.tally.result(), nil
}

func (r *run) buildServers() {
	random := rand.New(rand.NewPCG(r.setup.Seed, serverStream))
	byName := map[string]*server{}
	r.roundTrips = make([][]time.Duration, len(r.fleet.Gateways))
	for i, target := range r.fleet.Targets {
		name := target.BackendName
		backend := r.setup.Backends[name]
		if byName[name] == nil {
			events := slices.DeleteFunc(slices.Clone(r.setup.Events), func(e Event) bool { return e.Backend != name })
			byName[name] = &server{Backend: backend, clock: &r.agenda, random: random, events: events, cache: newPrefixCache(backend.CacheTokens)}
		}
		r.servers, r.indexOf[target.Index] = append(r.servers, byName[name]), i
		for gateway, region := range r.fleet.Gateways {
			r.roundTrips[gateway] = append(r.roundTrips[gateway], r.setup.RoundTrips.between(region, backend.Region))
		}
	}
}

// schedulePrices loads a new record wherever a price change begins or ends, as a reload would.
func (r *run) schedulePrices() error {
	var moments []time.Duration
	for _, event := range r.setup.Events {
		if event.Kind == PriceChange {
			moments = append(moments, event.At, event.At+event.For)
		}
	}
	slices.Sort(moments)
	for _, at := range slices.Compact(moments) {
		record, err := Edited(r.setup.Record, func(record *routing.Record) { r.setPrices(record, at) })
		if err != nil {
			return err
		}
		r.after(at, func() {
			for i, target := range r.fleet.Targets {
				r.fleet.Targets[i] = record.Targets()[target.ID]
			}
			r.record = record
			r.picker.reprice(record)
		})
	}
	return nil
}

func (r *run) setPrices(record *routing.Record, at time.Duration) {
	for _, model := range record.Models {
		for _, target := range model.Targets {
			for _, event := range r.setup.Events {
				if event.Kind == PriceChange && event.Backend == target.BackendName && event.covers(at) {
					target.Price = event.Price
				}
			}
		}
	}
}

// Edited returns a linked copy of a record, as edit leaves it.
func Edited(record *routing.Record, edit func(*routing.Record)) (*routing.Record, error) {
	encoded, err := json.Marshal(record)
	copied := new(routing.Record)
	if err := cmp.Or(err, json.Unmarshal(encoded, copied)); err != nil {
		return nil, fmt.Errorf("copying the record: %w", err)
	}
	edit(copied)
	copied.Link()
	return copied, nil
}

// scheduleArrivals keeps only the next arrival on the agenda, so that a long trace makes no step dearer.
func (r *run) scheduleArrivals(requests []Request, random *rand.Rand) {
	arrived := 0
	var arrive func()
	arrive = func() {
		r.picker.start(&flight{run: r, Request: &requests[arrived], Gateway: random.IntN(len(r.fleet.Gateways))})
		if arrived++; arrived < len(requests) {
			r.after(requests[arrived].At-r.now, arrive)
		}
		if r.setup.Progress != nil && (arrived%(len(requests)/100+1) == 0 || arrived == len(requests)) {
			r.setup.Progress(ratio(arrived, len(requests)))
		}
	}
	r.after(requests[0].At, arrive)
}
