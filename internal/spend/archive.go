package spend

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"tradewind/internal/store"
)

// The archive is how keepers give each other the closed hours, which have left the spend board. It has a board for
// each day, and an index of their digests, so that a day is read or written only when a keeper's copy differs.
// Two keepers may overwrite each other's day; the one whose hours went missing sees that in the index and merges again.
const (
	indexBoard = store.SpendBoard + ":days"
	dayMember  = "v1"
	// A round starts on no further day after archiveRound. The next carries on where it stopped.
	archiveRound = 2 * time.Second
	// archiveTimeout leaves time to finish a large day, which would otherwise be begun again in every round.
	archiveTimeout = 10 * time.Second
)

func dayBoard(day Hour) string { return store.SpendBoard + ":" + day.date() }

// archive leaves any failure to the next round. It does not take working, so that no report waits for it.
func (k *Keeper) archive(ctx context.Context) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	index, err := k.Store.Exchange(ctx, k.Fleet(), indexBoard, "", nil)
	if err != nil {
		return
	}
	days := map[Hour]bool{}
	for date := range index {
		if start, err := time.Parse(time.DateOnly, date); err == nil {
			days[HourOf(start)] = true
		}
	}
	k.mu.Lock()
	for hour := range k.ledger {
		days[hour.day()] = true
	}
	k.mu.Unlock()

	// Budgets need the latest days first.
	for _, day := range slices.Backward(slices.Sorted(maps.Keys(days))) {
		if day < k.firstKept() {
			if err = k.Store.Forget(ctx, k.Fleet(), dayBoard(day), dayMember); err == nil {
				err = k.Store.Forget(ctx, k.Fleet(), indexBoard, day.date())
			}
		} else if _, digest := k.closedHoursOf(day); digest != string(index[day.date()]) {
			err = k.archiveDay(ctx, day)
		}
		if err != nil || time.Since(began) > archiveRound {
			return
		}
	}
}

func (k *Keeper) archiveDay(ctx context.Context, day Hour) error {
	posts, err := k.Store.Exchange(ctx, k.Fleet(), dayBoard(day), "", nil)
	if err != nil {
		return err
	}
	var archived ledger
	if json.Unmarshal(posts[dayMember], &archived) == nil {
		k.mu.Lock()
		k.merge(archived)
		for hour := range archived {
			k.foldIfOld(hour)
		}
		k.mu.Unlock()
	}

	hours, digest := k.closedHoursOf(day)
	k.mu.Lock()
	encoded := encode(hours)
	k.mu.Unlock()
	if _, err = k.Store.Exchange(ctx, k.Fleet(), dayBoard(day), dayMember, encoded); err == nil {
		_, err = k.Store.Exchange(ctx, k.Fleet(), indexBoard, day.date(), []byte(digest))
	}
	return err
}

// closedHoursOf shares the ledger's pages, which may be read only under mu. The digest of no hours is empty.
func (k *Keeper) closedHoursOf(day Hour) (hours ledger, digest string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	hours, sum := ledger{}, sha256.New()
	for hour := day; hour < min(day+24, k.closed); hour++ {
		if p := k.ledger[hour]; p != nil {
			hours[hour] = p
			sum.Write(append([]byte{byte(hour - day)}, p.digest()...))
		}
	}
	if len(hours) == 0 {
		return hours, ""
	}
	return hours, hex.EncodeToString(sum.Sum(nil)[:8])
}
