package extproc

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

const (
	shareInterval = 250 * time.Millisecond
	// shareTimeout allows for a Redis on another continent.
	shareTimeout = time.Second
)

// sharer trades this replica's knowledge with the others'. No request ever waits for it.
type sharer struct {
	*Service
	// lastReadings is the collector's latest report. One that has not changed is a stopped collector's.
	lastReadings []byte
	failing      bool
}

func (s *Service) share(ctx context.Context) {
	sharer := &sharer{Service: s}
	ticker := time.NewTicker(shareInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if record := s.record.Load(); record != nil {
				sharer.note(sharer.trade(ctx, record))
			}
		case <-ctx.Done():
			return
		}
	}
}

// note logs only a change, so that an outage is two lines.
func (s *sharer) note(err error) {
	switch {
	case err != nil && !s.failing:
		s.Log.Warn("Redis can't be used; routing goes on from this replica's own traffic", "error", err)
	case err == nil && s.failing:
		s.Log.Info("Redis is back; scores are shared again")
	}
	if s.failing = err != nil; s.failing {
		s.metrics.shared.Set(0)
	} else {
		s.metrics.shared.Set(1)
	}
}

func (s *sharer) trade(ctx context.Context, record *routing.Record) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shareTimeout)
	defer cancel()
	own, err := json.Marshal(s.router.Report())
	if err != nil {
		return err
	}
	board, err := s.Store.Exchange(ctx, record.Fleet, store.ScoresBoard, s.Name, own)
	delete(board, s.Name)
	reports, unusable := s.decode(board)
	unusable = append(unusable, s.router.Absorb(reports)...)
	if err != nil {
		return err
	}
	if len(unusable) > 0 {
		if err := s.Store.Forget(ctx, record.Fleet, store.ScoresBoard, unusable...); err != nil {
			return err
		}
	}
	return s.readProbes(ctx, record)
}

func (s *sharer) decode(board map[string][]byte) (reports map[string]*routing.Report, bad []string) {
	reports = make(map[string]*routing.Report, len(board))
	for member, encoded := range board {
		report := new(routing.Report)
		if json.Unmarshal(encoded, report) == nil && report.Validate() == nil {
			reports[member] = report
			continue
		}
		s.metrics.badReports.Inc()
		// A newer release's report is left for the replicas that can read it.
		if report.Format <= routing.ReportFormat {
			bad = append(bad, member)
		}
	}
	return reports, bad
}

func (s *sharer) readProbes(ctx context.Context, record *routing.Record) error {
	board, err := s.Store.Exchange(ctx, record.Fleet, store.ProbesBoard, s.Name, nil)
	encoded := board["region:"+record.Region]
	if err != nil || encoded == nil || bytes.Equal(encoded, s.lastReadings) {
		return err
	}
	s.lastReadings = encoded
	var readings routing.Readings
	if json.Unmarshal(encoded, &readings) == nil {
		s.router.AbsorbReadings(&readings)
	} else {
		s.metrics.badReports.Inc()
	}
	return nil
}
