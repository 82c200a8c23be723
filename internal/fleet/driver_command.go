package fleet

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"tradewind/internal/config"
)

const (
	listTimeout = 2 * time.Minute
	stopTimeout = 15 * time.Minute
	stopRetry   = 10 * time.Second
)

// commandDriver runs the operator's commands in the background, since starting a machine takes minutes.
type commandDriver struct {
	// lifetime and term are those of the lease under which it acts.
	lifetime context.Context
	term     string
	run      func(ctx context.Context, folder string, argv, env []string) (stdout string, err error)

	running sync.WaitGroup
	mu      sync.Mutex
	// jobs holds the latest for each replica.
	jobs map[string]*job
}

type job struct {
	stops  bool
	cancel context.CancelFunc
	done   chan struct{}

	// The driver's mu guards the rest.
	ended   time.Time
	address string
	err     error
}

func (c *commandDriver) apply(_ context.Context, s *shard) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := range s.each(Starting, Stopping) {
		switch last := c.jobs[s.keyOf(r.Name)]; {
		case r.Phase == Starting && r.Address == "" && last == nil:
			c.launch(s, *r, c.start)
		case r.Phase == Stopping && (last == nil || !last.stops || last.err != nil && time.Since(last.ended) >= stopRetry):
			c.launch(s, *r, c.stop)
		}
	}
	return nil
}

// launch needs mu held. It ends the replica's last job first.
func (c *commandDriver) launch(s *shard, r replica, work func(context.Context, *shard, replica) (string, error)) {
	ctx, cancel := context.WithCancel(c.lifetime)
	last, next := c.jobs[s.keyOf(r.Name)], &job{stops: r.Phase == Stopping, cancel: cancel, done: make(chan struct{})}
	c.jobs[s.keyOf(r.Name)] = next
	if last != nil && last.stops {
		next.err, next.ended = last.err, time.Now().Add(stopTimeout) // A stop is failing until a try succeeds.
	}
	c.running.Go(func() {
		defer close(next.done)
		defer cancel()
		if last != nil {
			last.cancel()
			<-last.done
		}
		address, err := work(ctx, s, r)
		c.mu.Lock()
		defer c.mu.Unlock()
		next.ended, next.address, next.err = time.Now(), address, err
	})
}

func (c *commandDriver) start(ctx context.Context, s *shard, r replica) (address string, err error) {
	// Whatever an interrupted start left behind has no address, and would be paid for twice.
	if r.Term != c.term {
		if _, err := c.stop(ctx, s, r); err != nil {
			return "", err
		}
	}
	output, err := c.run(ctx, s.Driver.Command.Folder, s.Driver.Command.Start, replicaEnv(s, r))
	if err != nil {
		return "", fmt.Errorf("the start command failed: %w", err)
	}
	if address, err = config.ParseReplicaAddress(lastLine(output)); err != nil {
		return "", fmt.Errorf("the start command's last line is %q: %w", lastLine(output), err)
	}
	return address, nil
}

func (c *commandDriver) stop(ctx context.Context, s *shard, r replica) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if _, err := c.run(ctx, s.Driver.Command.Folder, s.Driver.Command.Stop, replicaEnv(s, r)); err != nil {
		return "", fmt.Errorf("the stop command failed: %w", err)
	}
	return "", nil
}

func (c *commandDriver) observe(ctx context.Context, v *visit) (map[string]*sighting, error) {
	listed, err := c.list(ctx, v)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := map[string]*sighting{}
	for _, s := range v.shards {
		seen[s.Deployment] = &sighting{}
		for _, r := range s.Replicas {
			if i := c.describe(s, r, listed[s.Deployment][r.Name]); i != nil {
				seen[s.Deployment].instances = append(seen[s.Deployment].instances, i)
			}
			delete(listed[s.Deployment], r.Name)
		}
	}
	for deployment, unknown := range listed {
		if seen[deployment] == nil {
			seen[deployment] = &sighting{}
		}
		for _, i := range inOrder(unknown) {
			if namedElsewhere(i.id, v.config.Fleet, deployment, v.site.Pool) {
				seen[deployment].strangers = append(seen[deployment].strangers, i.id)
			} else {
				seen[deployment].instances = append(seen[deployment].instances, i)
			}
		}
		seen[deployment].declared = len(seen[deployment].instances)
	}
	return seen, nil
}

// describe needs mu held. It returns nil for a replica that has been stopped.
func (c *commandDriver) describe(s *shard, r replica, listed *instance) *instance {
	i, last := &instance{id: r.Name, address: r.Address}, c.jobs[s.keyOf(r.Name)]
	switch {
	case last == nil && listed != nil && listed.address != "":
		i.address = listed.address
	case last == nil:
	case last.err != nil && last.stops:
		i.stopFailure = last.err.Error()
	case last.err != nil:
		i.failure = last.err.Error()
	case last.ended.IsZero():
		i.waiting = "its start command is running"
	case last.stops:
		delete(c.jobs, s.keyOf(r.Name))
		return nil
	default:
		i.address = last.address
	}
	return i
}

// list returns instances by deployment and name. It runs only in a survey, because it may be slow.
func (c *commandDriver) list(ctx context.Context, v *visit) (map[string]map[string]*instance, error) {
	listed, commands := map[string]map[string]*instance{}, v.site.Driver.Command
	if !v.survey || commands.List == nil {
		return listed, nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	output, err := c.run(ctx, commands.Folder, commands.List, siteEnv(v.site))
	if err != nil {
		return nil, fmt.Errorf("the list command failed: %w", err)
	}
	for n, line := range strings.Split(strings.TrimPrefix(output, "\ufeff"), "\n") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		} else if len(words) < 2 || len(words) > 3 {
			return nil, fmt.Errorf("line %d from the list command is not DEPLOYMENT REPLICA HOST:PORT", n+1)
		}
		i := &instance{id: words[1]}
		if len(words) == 3 {
			if i.address, err = config.ParseReplicaAddress(words[2]); err != nil {
				return nil, fmt.Errorf("line %d from the list command: %w", n+1, err)
			}
		}
		if listed[words[0]] == nil {
			listed[words[0]] = map[string]*instance{}
		}
		listed[words[0]][i.id] = i
	}
	return listed, nil
}

func siteEnv(s site) []string {
	return []string{"TRADEWIND_POOL=" + s.Pool, "TRADEWIND_REGION=" + s.Region, "TRADEWIND_ACCELERATOR=" + s.Accelerator}
}

func replicaEnv(s *shard, r replica) []string {
	return append(siteEnv(s.site), "TRADEWIND_DEPLOYMENT="+s.Deployment, "TRADEWIND_GPUS="+strconv.Itoa(s.GPUs),
		"TRADEWIND_REPLICA="+r.Name, "TRADEWIND_ADDRESS="+r.Address)
}
