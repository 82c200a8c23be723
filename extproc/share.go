package extproc

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"tradewind/internal/boards"
	"tradewind/internal/routing"
	"tradewind/internal/store"
)

const (
	shareInterval = 250 * time.Millisecond
	// shareTimeout allows for a Redis on another continent.
	shareTimeout = time.Second
	// tradesToRecover keeps a Redis that takes only the odd write, as at the edge of its memory, from counting as back.
	tradesToRecover = 4
)

// sharer trades this replica's knowledge with the others'. No request ever waits for it.
type sharer struct {
	*Service
	reader boards.Reader
	// causes are those logged in this outage. There are none while the replica is shared.
	causes []string
	// streak counts the trades that have succeeded since the last that failed.
	streak int
}

func (s *Service) share(ctx context.Context) {
	sharer := &sharer{Service: s, reader: boards.Reader{Store: s.Store, Router: s.router, Name: s.Name, OnBadReport: s.metrics.badReports.Inc}}
	ticker := time.NewTicker(shareInterval)
	defer ticker.Stop()
	defer sharer.leave(ctx)
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			if record := s.record.Load(); record != nil {
				sharer.note(sharer.trade(ctx, record))
			}
		case <-ctx.Done():
		}
	}
}

// note logs only a change, so that an outage is two lines, and one more for each new cause that comes to light.
func (s *sharer) note(err error) {
	if err != nil {
		if cause := store.Cause(err); !slices.Contains(s.causes, cause) {
			s.causes = append(s.causes, cause)
			s.Log.Warn("Redis can't be used; routing goes on from this replica's own traffic", "error", err)
		}
		s.streak = 0
		s.metrics.shared.Set(0)
		return
	}
	if s.causes != nil {
		if s.streak++; s.streak < tradesToRecover {
			return
		}
		s.causes = nil
		s.Log.Info("Redis is back; scores are shared again")
	}
	s.metrics.shared.Set(1)
}

// outlasting lets a call finish though the replica is stopping, so that no report is written after its removal.
func outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), shareTimeout)
}

// leave takes this replica's report away. If it can't, the others do once they give the replica up for dead.
func (s *sharer) leave(ctx context.Context) {
	if record := s.record.Load(); record != nil {
		ctx, cancel := outlasting(ctx)
		defer cancel()
		_ = s.Store.Forget(ctx, record.Fleet, store.ScoresBoard, s.Name)
	}
}

func (s *sharer) trade(ctx context.Context, record *routing.Record) error {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	own, err := json.Marshal(s.router.Report())
	if err != nil {
		return err
	}
	return s.reader.Trade(ctx, record, own)
}
