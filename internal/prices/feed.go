package prices

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tradewind/internal/config"
	"tradewind/internal/statedir"
)

const (
	// lookInterval is how soon an edit of prices.url or prices.every is noticed.
	lookInterval = 250 * time.Millisecond
	// retryInterval bounds the wait after a failure.
	retryInterval = 30 * time.Second
)

// FeedOptions are what a feed needs.
type FeedOptions struct {
	// Config returns the config in force.
	Config  func() *config.Config
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Feed follows prices.url, and keeps the last good list through failures and restarts.
type Feed struct {
	FeedOptions
	file    statedir.File[download]
	latest  atomic.Pointer[download]
	failing prometheus.Gauge
	// problem is the last that was logged. Only Run uses it.
	problem string
}

type download struct {
	// Source is a digest of the URL, which may hold a token.
	Source string           `json:"source"`
	List   config.PriceList `json:"list"`
}

func sourceOf(cfg *config.Config) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(cfg.Prices.URL)))
}

// OpenFeed reads the list that was last saved.
func OpenFeed(o FeedOptions) (*Feed, error) {
	f := &Feed{
		FeedOptions: o, file: statedir.File[download]{Path: filepath.Join(o.Config().StateDir, "prices.json"), Format: 1},
		failing: promauto.With(o.Metrics).NewGauge(prometheus.GaugeOpts{
			Name: "tradewind_prices_failing", Help: "1 while prices.url can't be used, so that the last good prices stay in force.",
		}),
	}
	saved, err := f.file.Load()
	if saved.Source != sourceOf(o.Config()) {
		saved = download{}
	}
	f.latest.Store(&saved)
	return f, err
}

// List is the last good one, or nil. It stays while a new URL has yet to answer, as when only its token has changed.
func (f *Feed) List() config.PriceList {
	if f.Config().Prices.URL == "" {
		return nil
	}
	return f.latest.Load().List
}

// Run calls changed after each change of the list, until ctx ends.
func (f *Feed) Run(ctx context.Context, changed func()) {
	var (
		read config.Secret
		at   time.Time
	)
	for ticks := time.Tick(lookInterval); ctx.Err() == nil; {
		cfg := f.Config()
		wait := cfg.Prices.Every
		if f.problem != "" {
			wait = min(wait, retryInterval)
		}
		if cfg.Prices.URL == "" {
			read, f.problem = "", ""
			f.latest.Store(&download{})
			f.failing.Set(0)
		} else if cfg.Prices.URL != read || time.Since(at) >= wait {
			if err := f.refresh(ctx, cfg, changed); ctx.Err() == nil {
				f.note(err)
			}
			read, at = cfg.Prices.URL, time.Now()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func (f *Feed) refresh(ctx context.Context, cfg *config.Config, changed func()) error {
	body, err := fetch(ctx, string(cfg.Prices.URL), cfg.Egress)
	if err != nil {
		return err
	}
	list, err := config.ParsePriceList("prices.url", body)
	if problems, failed := errors.AsType[*config.Problems](err); failed {
		return fmt.Errorf("%s (mistake 1 of %d)", problems.List[0], len(problems.List))
	}
	covered := list.Covers(cfg)
	if covered == 0 {
		return errors.New("the list prices none of the targets")
	}
	next := &download{Source: sourceOf(cfg), List: list}
	if reflect.DeepEqual(f.latest.Swap(next), next) {
		return nil
	}
	changed()
	if err := f.file.Save(*next); err != nil {
		f.Log.Error("prices can't be saved in state_dir, so a restart will need prices.url to answer", "error", err)
	}
	f.Log.Info("prices applied", "targets", covered)
	return nil
}

// note logs only a change.
func (f *Feed) note(err error) {
	if err == nil {
		if f.problem != "" {
			f.Log.Info("prices.url is good again")
		}
		f.problem = ""
		f.failing.Set(0)
		return
	}
	if f.problem != err.Error() {
		f.Log.Error("prices.url can't be used; the last good prices stay in force", "reason", err)
	}
	f.problem = err.Error()
	f.failing.Set(1)
}
