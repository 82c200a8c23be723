// Package statedir keeps what must outlive both a restart and a flush of Redis, as versioned JSON files.
package statedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// File is one checkpoint. Only one process may write it.
type File[T any] struct {
	Path string
	// Format changes when an older release would misread the file.
	Format int
}

type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Load returns the zero value if nothing has been saved. A file that can't be read is an error, never a fresh
// start, because the next Save would destroy it.
func (f File[T]) Load() (data T, err error) {
	content, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return data, nil
	} else if err != nil {
		return data, err
	}
	var saved envelope[json.RawMessage]
	if err = json.Unmarshal(content, &saved); err == nil && saved.Format != f.Format {
		return data, fmt.Errorf("%s has format %d, and this release reads format %d", f.Path, saved.Format, f.Format)
	} else if err == nil {
		err = json.Unmarshal(saved.Data, &data)
	}
	if err != nil {
		return data, fmt.Errorf("%s is damaged; restore it, or move it away to start without it: %w", f.Path, err)
	}
	return data, nil
}

// Save replaces the file in one step, so that a crash leaves the old one or the new. It makes the folder if need be.
func (f File[T]) Save(data T) error {
	content, err := json.Marshal(envelope[T]{f.Format, data})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(f.Path), filepath.Base(f.Path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), f.Path); err != nil {
		return err
	}
	// Or a power cut could undo the rename. The file is in place either way, and some file systems can't do this.
	if folder, err := os.Open(filepath.Dir(f.Path)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close())
	}
	return nil
}
