package xds

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"time"

	"tradewind/internal/config"
)

// pollInterval is how often the files are looked at. Polling sees what change notices miss: a symlink swapped by
// Kubernetes, a bind mount, a network file system.
const pollInterval = 150 * time.Millisecond

// Follow applies each edit of the config file, or of a file that it names, until ctx ends.
func (s *Server) Follow(ctx context.Context, path string) {
	files := s.Config().Files
	// The first look always reloads, which covers an edit made since the config was read.
	var loaded, previous []os.FileInfo
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// A file that changed between two looks may be only half written.
		current := look(files)
		if alike(current, previous) && !alike(current, loaded) {
			cfg, err := config.Load(path)
			if named := filesNamed(cfg, err); slices.Equal(named, files) {
				s.reload(ctx, path, cfg, err)
				loaded = current
			} else {
				// The edit is applied once, when the files that it brings in have held still too.
				files, current, loaded = named, look(named), nil
			}
		}
		previous = current
	}
}

func filesNamed(cfg *config.Config, err error) []string {
	if problems, failed := errors.AsType[*config.Problems](err); failed {
		return problems.Files
	}
	return cfg.Files
}

// reload applies cfg, unless loading it failed with err, and says how that went.
func (s *Server) reload(ctx context.Context, path string, cfg *config.Config, err error) {
	before := s.written()
	if err == nil && !reflect.DeepEqual(cfg, before) {
		err = s.Apply(ctx, cfg)
	}

	s.mu.Lock()
	previous := s.reloadError
	if s.reloadError = err; s.recorded.written != before {
		s.edited = time.Now().UTC()
	}
	s.mu.Unlock()
	switch {
	case err != nil && (previous == nil || previous.Error() != err.Error()):
		s.options.Log.Error("the edit was not applied; the last good config stays in force", "reason", err)
	case err == nil && (s.written() != before || previous != nil):
		s.options.Log.Info("config applied", "file", path)
		if cfg.Redis != before.Redis || cfg.Admin.Listen != before.Admin.Listen || cfg.StateDir != before.StateDir {
			s.options.Log.Warn("state_dir, redis and admin.listen take effect at the next start")
		}
	}
}

// written is the config in force, as the file has it.
func (s *Server) written() *config.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recorded.written
}

// look has nil for a file that is missing.
func look(files []string) []os.FileInfo {
	states := make([]os.FileInfo, len(files))
	for i, file := range files {
		states[i], _ = os.Stat(file)
	}
	return states
}

func alike(a, b []os.FileInfo) bool {
	return slices.EqualFunc(a, b, func(x, y os.FileInfo) bool {
		if x == nil || y == nil {
			return x == y
		}
		return os.SameFile(x, y) && x.Size() == y.Size() && x.ModTime().Equal(y.ModTime()) && x.Mode() == y.Mode()
	})
}
