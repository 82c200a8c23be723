// Package boards keeps a routing.Router in step with what the extprocs and the collector publish in the store.
package boards

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

// Reader is for one goroutine.
type Reader struct {
	Store  store.Store
	Router *routing.Router
	// Name is the member that own reports are published as.
	Name string
	// OnBadReport may be nil.
	OnBadReport func()

	// Reports are the other members' in the latest trade that reached the board.
	Reports map[string]*routing.Report
	// Readings are the collector's latest, and their ages count from ReadingsAt.
	Readings   routing.Readings
	ReadingsAt time.Time
	// lastReadings is their encoded form. One that has not changed is a stopped collector's.
	lastReadings []byte
}

// Trade publishes own, unless it is nil, and has the router absorb the other members' reports and the probes.
func (r *Reader) Trade(ctx context.Context, record *routing.Record, own []byte) error {
	board, err := r.Store.Exchange(ctx, record.Fleet, store.ScoresBoard, r.Name, own)
	delete(board, r.Name)
	reports, bad := r.decode(board)
	unusable := r.Router.Absorb(reports)
	if board == nil {
		return err
	}
	if r.Reports = reports; own != nil {
		// A reader that only watches leaves these for the members, whose metrics count them.
		unusable = append(unusable, bad...)
	}
	// A full Redis refuses the report, but still serves reads and deletions.
	return cmp.Or(err, r.Store.Forget(ctx, record.Fleet, store.ScoresBoard, unusable...), r.readProbes(ctx, record))
}

func (r *Reader) decode(board map[string][]byte) (reports map[string]*routing.Report, bad []string) {
	reports = make(map[string]*routing.Report, len(board))
	for member, encoded := range board {
		report := new(routing.Report)
		if json.Unmarshal(encoded, report) == nil && report.Validate() == nil {
			reports[member] = report
			continue
		}
		r.noteBadReport()
		// A newer release's report is left for the replicas that can read it.
		if report.Format <= routing.ReportFormat {
			bad = append(bad, member)
		}
	}
	return reports, bad
}

func (r *Reader) readProbes(ctx context.Context, record *routing.Record) error {
	board, err := r.Store.Exchange(ctx, record.Fleet, store.ProbesBoard, r.Name, nil)
	encoded := board[store.RegionMember(record.Region)]
	if err != nil || encoded == nil || bytes.Equal(encoded, r.lastReadings) {
		return err
	}
	r.lastReadings = encoded
	var readings routing.Readings
	if json.Unmarshal(encoded, &readings) == nil {
		r.Router.AbsorbReadings(&readings)
		r.Readings, r.ReadingsAt = readings, time.Now()
	} else {
		r.noteBadReport()
	}
	return nil
}

func (r *Reader) noteBadReport() {
	if r.OnBadReport != nil {
		r.OnBadReport()
	}
}
