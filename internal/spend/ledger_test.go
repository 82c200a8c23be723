package spend

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"testing"

	"pgregory.net/rapid"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so that -rapid.seed and -rapid.checks still override them.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "200")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// drawHistory has writers spend, and returns the true ledger and the copies of single sheets made along the way.
func drawHistory(t *rapid.T) (truth ledger, copies []ledger) {
	truth = ledger{}
	for range rapid.IntRange(1, 30).Draw(t, "charges") {
		hour, writer := Hour(rapid.IntRange(0, 2).Draw(t, "hour")), rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "writer")
		line := Line{Tenant: rapid.SampledFrom([]string{"", "t"}).Draw(t, "tenant"), Backend: "b", Model: "a model"}
		s := sheet{line: {colAttempts: 1, colCost: rapid.Int64Range(0, 1000).Draw(t, "cost")}}
		truth.put(hour, writer, s.pack().plus(truth.sheetOf(hour, writer)))
		snapshot := ledger{}
		snapshot.put(hour, writer, truth.sheetOf(hour, writer))
		copies = append(copies, snapshot)
	}
	return truth, copies
}

func TestMergingIgnoresOrderRepeatsAndRoute(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		truth, copies := drawHistory(t)
		replicas := []ledger{{}, {}}
		for _, c := range rapid.Permutation(append(copies, copies...)).Draw(t, "deliveries") {
			var decoded ledger
			if err := json.Unmarshal(encode(c), &decoded); err != nil {
				t.Fatal(err)
			}
			replicas[rapid.IntRange(0, 1).Draw(t, "to")].merge(decoded)
		}
		replicas[0].merge(replicas[1])
		replicas[1].merge(replicas[0])
		for _, replica := range replicas {
			if !bytes.Equal(encode(replica), encode(truth)) || len(replica.merge(truth)) > 0 {
				t.Fatalf("want %s, got %s", encode(truth), encode(replica))
			}
		}
	})
}

func TestFoldingNeverCountsTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		truth, copies := drawHistory(t)
		folding := ledger{}
		for _, c := range rapid.Permutation(append(copies, copies...)).Draw(t, "deliveries") {
			for _, hour := range folding.merge(c) {
				if rapid.Bool().Draw(t, "fold") {
					folding[hour].fold()
				}
				if !truth[hour].total().covers(folding[hour].total()) {
					t.Fatalf("%s is more than %s", encode(folding), encode(truth))
				}
			}
		}
		folding.merge(truth)
		for hour, p := range truth {
			if p.total() != folding[hour].total() {
				t.Fatalf("want %s, got %s", encode(truth), encode(folding))
			}
		}
	})
}

func TestABillSurvivesItsTicket(t *testing.T) {
	bill := Bill{
		Tenant: "acme", Backend: "a", Model: "é model *", ID: math.MaxUint64, Endpoint: llm.Messages,
		Price:    routing.Price{Input: 1, Cached: 0.1, CacheWrite: 3, Output: 4, Request: 5, Transfer: 6},
		Expected: routing.Tokens{Input: 7, Output: 8, Bytes: 9}, RequestBytes: 10,
	}
	text := string(bill.AppendTo(nil))
	if got, ok := ParseBill(text); !ok || got != bill {
		t.Errorf("want %+v, got %+v", bill, got)
	}
	for _, damaged := range []string{"", text[:50], "B" + text[1:], "!" + text[1:]} {
		if _, ok := ParseBill(damaged); ok {
			t.Errorf("%q passed for a bill", damaged)
		}
	}
}

func TestWhatIsBilled(t *testing.T) {
	bill := Bill{Price: routing.Price{Input: 1, Cached: 0.5, Output: 2}, Expected: routing.Tokens{Input: 100, Output: 200}}
	shape := llm.StreamShape{Preamble: 500, Event: 100}
	for name, c := range map[string]struct {
		ending       Ending
		microdollars int64
		estimated    bool
	}{
		"reported":             {Ending{Status: 200, Usage: llm.Usage{Input: 10, Output: 5}}, 20, false},
		"an empty answer":      {Ending{Status: 200, Usage: llm.Usage{Input: 10}}, 10, false},
		"cached counted apart": {Ending{Status: 200, Usage: llm.Usage{Input: 10, Cached: 100}}, 60, false},
		"absurd counts":        {Ending{Status: 200, Usage: llm.Usage{Input: math.MaxInt64}}, maxTokens, false},
		"plain without usage":  {Ending{Status: 200, ReplyBytes: 400}, 300, true},
		"plain and left":       {Ending{Class: llm.ClientLeft}, 500, true},
		"cut after its opening count": {
			Ending{Class: llm.Cut, Status: 200, Stream: true, Usage: llm.Usage{Input: 10, Output: 1}, Shape: shape, ReplyBytes: 5500}, 110, true,
		},
		"no token in time":    {Ending{Class: llm.Broken, Stream: true}, 100, true},
		"never connected":     {Ending{Class: llm.Broken, Unsent: true}, 0, false},
		"a server's error":    {Ending{Class: llm.Broken, Status: 500}, 0, false},
		"refused under a 200": {Ending{Class: llm.Busy, Status: 200}, 0, false},
	} {
		totals := bill.Settle(&c.ending)
		if totals.Cost() != Amount(c.microdollars*1000) || (totals.EstimatedCost() > 0) != c.estimated || (totals[colAttempts] == 1) != (c.microdollars > 0) {
			t.Errorf("%s: got %v", name, totals)
		}
	}
}
