package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"tradewind/internal/config"
)

// cloud stands behind the command driver's programs and the probes. It fails the test when a replica is
// started twice, or is stopped while it has requests or is still being given some.
type cloud struct {
	t testing.TB

	mu       sync.Mutex
	machines map[string]*machine
	// down pools answer nothing, and stuck ones start machines that never become ready.
	down, stuck map[string]bool
	// unlisted pools fail their list command.
	unlisted map[string]bool
	// listsAll makes each pool's list command print every pool's machines.
	listsAll      bool
	starts, stops int
	// mostAtOnce is the most machines that ever ran together.
	mostAtOnce int
	inService  func(address string) bool
}

type machine struct {
	name, deployment, pool, address string
	readyAt, busyUntil              time.Time
	dead, mute                      bool
}

const (
	startTime = 4 * time.Second
	loadTime  = 6 * time.Second
)

func newCloud(t testing.TB) *cloud {
	return &cloud{t: t, machines: map[string]*machine{}, down: map[string]bool{}, stuck: map[string]bool{}, unlisted: map[string]bool{}}
}

func (c *cloud) with(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *cloud) run(ctx context.Context, _ string, argv, env []string) (output string, err error) {
	given := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(strings.TrimPrefix(pair, "TRADEWIND_"), "=")
		given[name] = value
	}
	name, pool := given["REPLICA"], given["POOL"]
	c.with(func() {
		switch m := c.machines[name]; {
		case ctx.Err() != nil:
			err = ctx.Err()
		case c.down[pool] || argv[0] == "list" && c.unlisted[pool]:
			err = errors.New("the cloud is down")
		case argv[0] == "broken":
			err = errors.New("no such program")
		case argv[0] == "list":
			for _, m := range c.machines {
				if m.pool == pool || c.listsAll {
					output += fmt.Sprintf("%s %s %s\r\n\r\n", m.deployment, m.name, m.address)
				}
			}
		case argv[0] == "start":
			if m != nil {
				c.t.Errorf("%s was started twice", name)
			}
			c.starts++
			m = &machine{name: name, deployment: given["DEPLOYMENT"], pool: pool, address: fmt.Sprintf("m%d.test:8000", c.starts)}
			m.readyAt, m.dead = time.Now().Add(startTime+loadTime), c.stuck[pool]
			c.machines[name], output = m, "booting\n"+m.address+"\n"
			c.mostAtOnce = max(c.mostAtOnce, len(c.machines))
		case m != nil:
			if !m.dead && (time.Now().Before(m.busyUntil) || c.inService(m.address)) {
				c.t.Errorf("%s was stopped while it served", name)
			}
			c.stops++
			delete(c.machines, name)
		}
	})
	if argv[0] == "start" && err == nil {
		select {
		case <-time.After(startTime):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return output, err
}

// answering needs mu held.
func (c *cloud) answering(address string) *machine {
	for _, m := range c.machines {
		if m.address == address && !m.dead && !c.down[m.pool] && !time.Now().Before(m.readyAt) {
			return m
		}
	}
	return nil
}

func (c *cloud) health(_ context.Context, address, _ string) (problem string) {
	c.with(func() {
		if c.answering(address) == nil {
			problem = address + " does not answer"
		}
	})
	return problem
}

func (c *cloud) unfinished(_ context.Context, address string, _ config.Backend) (requests int, known bool) {
	c.with(func() {
		m := c.answering(address)
		if known = m != nil && !m.mute; known && time.Now().Before(m.busyUntil) {
			requests = 1
		}
	})
	return requests, known
}

func (c *cloud) each(pool string, change func(*machine)) {
	c.with(func() {
		for _, m := range inOrder(c.machines) {
			if m.pool == pool {
				change(m)
			}
		}
	})
}

func (c *cloud) running() (counts tally) {
	counts = tally{}
	c.with(func() {
		for m := range maps.Values(c.machines) {
			counts[m.deployment+"@"+m.pool]++
		}
	})
	return counts
}

// tally counts replicas by DEPLOYMENT@POOL.
type tally map[string]int

var quiet = slog.New(slog.DiscardHandler)
