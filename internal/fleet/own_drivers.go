package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"tradewind/internal/config"
	"tradewind/internal/statedir"
)

const ownDriversFormat = 1

// ownDrivers has a digest of every driver that this xds's own config has held. A removed pool's driver is read from
// the state, which also arrives through Redis, and whoever can write there must not get to choose what xds runs.
type ownDrivers struct {
	file statedir.File[map[string]bool]

	mu      sync.Mutex
	digests map[string]bool
	noted   *config.Config
	unsaved bool
}

func openOwnDrivers(stateDir string) (*ownDrivers, error) {
	o := &ownDrivers{file: statedir.File[map[string]bool]{Path: filepath.Join(stateDir, "drivers.json"), Format: ownDriversFormat}}
	var err error
	if o.digests, err = o.file.Load(); err != nil {
		return nil, fmt.Errorf("state_dir: %w", err)
	} else if o.digests == nil {
		o.digests = map[string]bool{}
	}
	return o, nil
}

// digestOf covers a kubeconfig too, since one can name a program to run.
func digestOf(d config.Driver) string {
	encoded, _ := json.Marshal([]any{d.Command, d.Kubernetes}) // Strings and numbers always encode.
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// note tries again at its next call if the folder can't be written. Saving the plan reports that.
func (o *ownDrivers) note(cfg *config.Config) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cfg != o.noted {
		for _, pool := range cfg.Pools {
			if digest := digestOf(pool.Driver); pool.Driver.Name() != "manual" && !o.digests[digest] {
				o.digests[digest], o.unsaved = true, true
			}
		}
	}
	o.noted, o.unsaved = cfg, o.unsaved && o.file.Save(o.digests) != nil
}

func (o *ownDrivers) include(d config.Driver) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return d.Name() == "manual" || o.digests[digestOf(d)]
}

// unknownDriver stands in for one that is not among the ownDrivers.
type unknownDriver struct{}

var errUnknownDriver = errors.New("its driver has never been in this xds's config, so it is not run; put the pool back with gpus: 0")

func (unknownDriver) apply(context.Context, *shard) error { return errUnknownDriver }

func (unknownDriver) observe(context.Context, *visit) (map[string]*sighting, error) {
	return nil, errUnknownDriver
}
