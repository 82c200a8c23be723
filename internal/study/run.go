package study

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

// Progress is told what part of the work is done, by one goroutine at a time.
type Progress func(done float64)

// Run is the result of one strategy.
type Run struct {
	Strategy routing.Strategy
	*sim.Result
}

// Compare plays the same requests under each strategy, with the model's own tuning.
func (s *Study) Compare(ctx context.Context, strategies []routing.Strategy, progress Progress) ([]Run, error) {
	var variants []variant
	for _, strategy := range strategies {
		variants = append(variants, variant{strategy, s.Model.Tuning, s.Setup.Seed})
	}
	results, err := s.runAll(ctx, variants, progress)
	var runs []Run
	for i, result := range results {
		runs = append(runs, Run{strategies[i], result})
	}
	return runs, err
}

type variant struct {
	strategy routing.Strategy
	tuning   routing.Tuning
	seed     uint64
}

// runAll uses every core. A simulation can't be interrupted, so when ctx ends those under way are left to finish alone.
func (s *Study) runAll(ctx context.Context, variants []variant, progress Progress) ([]*sim.Result, error) {
	var (
		mu  sync.Mutex
		sum float64
	)
	results, ended := make([]*sim.Result, len(variants)), make(chan error, 1)
	go func() {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i, v := range variants {
			group.Go(func() (err error) {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				before := 0.0
				results[i], err = s.run(v, func(done float64) {
					mu.Lock()
					defer mu.Unlock()
					if sum, before = sum+done-before, done; ctx.Err() == nil {
						progress(sum / float64(len(variants)))
					}
				})
				return err
			})
		}
		ended <- group.Wait()
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-ended:
		if err != nil {
			return nil, err
		}
		return results, nil
	}
}

func (s *Study) run(v variant, progress Progress) (result *sim.Result, err error) {
	setup := s.Setup
	setup.Seed, setup.Progress = v.seed, progress
	setup.Record, err = sim.Edited(setup.Record, func(record *routing.Record) {
		model := record.Models[string(s.Model.Name)]
		model.Strategy, model.Tuning = v.strategy, v.tuning
	})
	if err != nil {
		return nil, err
	}
	return sim.Run(&setup)
}
