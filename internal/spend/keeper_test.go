package spend

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/store"
)

var ample = routing.Budget{USD: 1000, Per: routing.Month}

func TestHistorySurvivesFlushesRestartsAndASecondKeeper(t *testing.T) {
	f, folder := newFleet(t, "2027-01-10 10:00:00", ample), t.TempDir()
	f.addKeeper(folder)
	for round := range 12 {
		m := f.addMeter()
		request(m, 1)
		f.store.losesReplies = true
		f.trade(2)
		f.store.losesReplies = false
		request(m, 1)
		f.trade(1)

		f.meters = nil
		f.store.flush()
		if round%2 == 0 {
			f.keepers = f.keepers[1:]
			f.addKeeper(folder)
		}
		f.skip(time.Duration(round%3) * 11 * time.Hour)
		if round == 7 {
			folder = t.TempDir()
			f.addKeeper(folder)
		}
		for _, k := range f.keepers {
			expect(t, "a keeper's total", float64(2*round+2), totalOf(k))
		}
		expect(t, "a new replica's view", Dollars(float64(2*round+2)), f.addMeter().tenants["t"].spent)
	}
}

func TestSpendFromALongOutageIsKept(t *testing.T) {
	f := newFleet(t, "2027-01-10 10:00:00", ample)
	k, m := f.addKeeper(t.TempDir()), f.addMeter()
	m.board.store = &faultyStore{down: true}
	for range 3 {
		request(m, 1)
		f.skip(time.Hour)
	}
	expect(t, "the replica's own view", Dollars(3), m.tenants["t"].spent)
	m.board.store = f.store
	f.skip(closeAfter)
	expect(t, "the keeper's total", 3, totalOf(k))
	expect(t, "the replica's view", Dollars(3), m.tenants["t"].spent)
	expect(t, "the sheets that it still posts", 0, len(m.own))
}

func TestTrafficGrowsWithNeitherRequestsNorHistory(t *testing.T) {
	f := newFleet(t, "2027-01-10 10:30:00", routing.Budget{})
	k := f.addKeeper(t.TempDir())
	oneTrade := func(requests int) int {
		f.meters = nil
		f.skip(2 * time.Hour)
		for range tradesUntilGone {
			k.trade(t.Context())
		}
		m := f.addMeter()
		for range requests {
			request(m, 0.001)
		}
		f.trade(2)
		f.store.traffic = 0
		_ = m.Trade(t.Context())
		k.trade(t.Context())
		return f.store.traffic
	}
	first := oneTrade(1)
	for range 10 {
		oneTrade(1)
	}
	if last := oneTrade(5000); last > first*5/4 {
		t.Errorf("a trade grew from %d to %d bytes", first, last)
	}
}

func TestSpendEndsWithTheRetention(t *testing.T) {
	f, folder := newFleet(t, "2027-01-10 10:00:00", ample), t.TempDir()
	k := f.addKeeper(folder)
	request(f.addMeter(), 1)
	f.trade(1)
	f.skip(Retention)
	expect(t, "on the last day", 1, totalOf(k))
	f.skip(24 * time.Hour)
	files, _ := os.ReadDir(folder)
	days, _ := f.store.Exchange(t.Context(), "f", indexBoard, "", nil)
	if total := totalOf(k); total != 0 || len(files) != 0 || len(days) != 0 {
		t.Errorf("$%v, %d files and %d archived days are left", total, len(files), len(days))
	}
}

func TestDamageIsNotTakenForSpendOrForNone(t *testing.T) {
	f, folder := newFleet(t, "2027-01-10 10:00:00", ample), t.TempDir()
	whole := sheet{{Tenant: "t"}: {colAttempts: 1, colCost: 9}}.pack()
	negative := sheet{{Tenant: "t"}: {colAttempts: -1, colCost: 9}}.pack()
	postOf := func(format int, folded packed) string {
		return string(encode(post{Format: format, Pages: ledger{HourOf(f.now): {Folded: folded}}}))
	}
	for member, post := range map[string]string{
		"text": "?", "null": `{"format":1,"pages":{"499882":null}}`, "newer": postOf(2, whole),
		"negative": postOf(1, negative), "cut": postOf(1, whole[:len(whole)-1]), "repeated": postOf(1, whole+whole),
	} {
		_, _ = f.store.Exchange(t.Context(), "f", store.SpendBoard, member, []byte(post))
	}
	k := f.addKeeper(folder)
	request(f.addMeter(), 1)
	f.trade(2)
	expect(t, "the total", 1, totalOf(k))

	if err := os.WriteFile(filepath.Join(folder, "2027-01-10T10.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenKeeper(t.Context(), k.KeeperOptions); err == nil || !strings.Contains(err.Error(), "2027-01-10T10.json is damaged") {
		t.Errorf("opening a damaged checkpoint gave %v", err)
	}
}

func TestReportsGroupAndCountFromAWholeHour(t *testing.T) {
	f := newFleet(t, "2027-01-10 23:30:00", ample)
	k, m := f.addKeeper(t.TempDir()), f.addMeter()
	for _, usd := range []float64{1, 2, 4} {
		request(m, usd)
		f.skip(time.Hour)
	}
	for asked, want := range map[string]string{
		"by=day&since=30d":        `[{"day":"2027-01-10"},1,{"day":"2027-01-11"},6]`,
		"by=Model,model&since=1h": `[{"model":"m"},4]`,
		"by=&since=2027-01-11":    `[{},6]`,
		"by=colour":               `spend can't be grouped by "colour"`,
		"since=yesterday":         `write a length such as 24h`,
		"since=-2h":               `in the future`,
	} {
		values, _ := url.ParseQuery(asked)
		query, err := ParseQuery(values, f.now)
		var cells []any
		report, _ := k.Cost(t.Context(), query)
		for _, row := range report.Rows {
			cells = append(cells, row.Group, row.USD)
		}
		if got := string(encode(cells)); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %s, got %s and error %v", asked, want, got, err)
		}
	}
}
