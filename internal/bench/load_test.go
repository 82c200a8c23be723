//go:build bench || chaos || soak

package bench

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tradewind/internal/rig"
)

// maxInFlight keeps an open loop within the usual limits on descriptors when nothing answers.
const maxInFlight = 4000

const noticeableLag = 100 * time.Millisecond

// traffic makes the call with a given number.
type traffic func(n int) call

func always(c call) traffic { return func(int) call { return c } }

// load is a run of requests whose every result is kept.
type load struct {
	started  time.Time
	stopping atomic.Bool
	stopped  sync.Once
	running  sync.WaitGroup
	// lag is the longest that an open loop fell behind its schedule.
	lag time.Duration

	mu      sync.Mutex
	results results
}

func (l *load) keep(r result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.results = append(l.results, r)
}

// latest returns the last count results to have come, or all of them if there are fewer.
func (l *load) latest(count int) results {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.results[max(len(l.results)-count, 0):])
}

// openLoop sends rate requests a second however slowly they are answered.
func openLoop(client rig.Client, rate int, next traffic) *load {
	l := &load{started: time.Now()}
	seats := make(chan struct{}, maxInFlight)
	l.running.Go(func() {
		for n := 0; !l.stopping.Load(); n++ {
			c, due := next(n), l.started.Add(time.Duration(n)*time.Second/time.Duration(rate))
			time.Sleep(time.Until(due))
			l.lag = max(l.lag, time.Since(due))
			select {
			case seats <- struct{}{}:
				l.running.Go(func() {
					l.keep(c.send(client, due))
					<-seats
				})
			default:
				l.keep(result{verdict: failed, group: c.group, sent: due, message: "not sent: too many requests are in flight"})
			}
		}
	})
	return l
}

// closedLoop has each of its clients send at least one request, and the next when that ends. Their starts are
// spread over stagger, or their streams would run in step and share every wake-up.
func closedLoop(client rig.Client, clients int, stagger time.Duration, next traffic) *load {
	l := &load{started: time.Now()}
	var sent atomic.Int64
	for i := range clients {
		l.running.Go(func() {
			time.Sleep(stagger * time.Duration(i) / time.Duration(clients))
			for more := true; more; more = !l.stopping.Load() {
				l.keep(next(int(sent.Add(1))).send(client, time.Now()))
			}
		})
	}
	return l
}

// stop sends no more, waits for the requests in flight, and returns the results in order of sending.
func (l *load) stop() results {
	l.stopping.Store(true)
	l.running.Wait()
	l.stopped.Do(func() {
		slices.SortFunc(l.results, func(a, b result) int { return a.sent.Compare(b.sent) })
		l.warnIfStarved()
	})
	return l.results
}

// warnIfStarved tells a machine that had no CPU to spare from a gateway that missed a target.
func (l *load) warnIfStarved() {
	if l.lag > noticeableLag {
		fmt.Printf("\nThe load generator fell up to %s behind. The machine was short of CPU, and the figures below show it.\n",
			l.lag.Round(time.Millisecond))
	}
}

func (l *load) stopAfter(wait time.Duration) results {
	time.Sleep(wait)
	return l.stop()
}
