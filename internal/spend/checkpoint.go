package spend

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tradewind/internal/statedir"
)

const (
	checkpointFormat = 1
	// There is a file for each hour, so that a checkpoint writes only the one or two that are changing.
	fileLayout = "2006-01-02T15.json"
)

func (k *Keeper) fileOf(hour Hour) statedir.File[*page] {
	return statedir.File[*page]{Path: filepath.Join(k.Folder, hour.Start().Format(fileLayout)), Format: checkpointFormat}
}

func (k *Keeper) restore() error {
	entries, err := os.ReadDir(k.Folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		start, err := time.Parse(fileLayout, entry.Name())
		if err != nil {
			continue
		}
		saved, err := k.fileOf(HourOf(start)).Load()
		if err != nil {
			return err
		}
		k.ledger.merge(ledger{HourOf(start): saved})
	}
	return nil
}

// checkpoint saves the hours that have changed, and only then tells their writers that they may let go of them.
func (k *Keeper) checkpoint() {
	k.working.Lock()
	defer k.working.Unlock()
	k.mu.Lock()
	expired := k.age()
	hours, closed := slices.Collect(maps.Keys(k.unsaved)), k.closed
	k.mu.Unlock()

	var failure error
	for _, hour := range hours {
		if err := k.save(hour); err != nil {
			failure = err
		}
	}
	for _, hour := range expired {
		if err := os.Remove(k.fileOf(hour).Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	switch {
	case failure != nil && !k.saveFailing:
		k.Log.Error("spend can't be saved in state_dir, so a restart may lose it", "error", failure)
	case failure == nil && k.saveFailing:
		k.Log.Info("spend is being saved again")
	}
	if k.saveFailing = failure != nil; k.saveFailing {
		return
	}
	k.saved = map[string]Hour{}
	for name, writer := range k.board.members {
		if len(writer.Pages) > 0 {
			k.saved[name] = min(writer.Hour, closed)
		}
	}
}

// save merges the file first, because replicas may share a folder.
func (k *Keeper) save(hour Hour) error {
	file := k.fileOf(hour)
	before, err := file.Load()
	if err != nil {
		return err
	}
	snapshot := ledger{}
	k.mu.Lock()
	k.merge(ledger{hour: before})
	k.foldIfOld(hour)
	snapshot.merge(ledger{hour: k.ledger[hour]})
	delete(k.unsaved, hour)
	k.mu.Unlock()

	if err = file.Save(snapshot[hour]); err != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.unsaved[hour] = true
	}
	return err
}

// age folds the old hours, and drops and returns those past the retention. It needs mu held.
func (k *Keeper) age() (expired []Hour) {
	first := k.firstKept()
	for hour := range k.ledger {
		if hour < first {
			expired = append(expired, hour)
			delete(k.ledger, hour)
			delete(k.unsaved, hour)
		} else if k.foldIfOld(hour) {
			k.unsaved[hour] = true
		}
	}
	return expired
}

// firstKept and foldIfOld go by whole days, so that keepers seldom differ in what they archive.
func (k *Keeper) firstKept() Hour { return HourOf(k.Clock().Add(-Retention)).day() }

func (k *Keeper) foldIfOld(hour Hour) bool {
	return hour < (k.closed-Hour(foldAfter/time.Hour)).day() && k.ledger[hour] != nil && k.ledger[hour].fold()
}
