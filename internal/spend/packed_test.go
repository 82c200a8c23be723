package spend

import (
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawSheet(t *rapid.T) sheet {
	s, names := sheet{}, rapid.SampledFrom([]string{"", "a", "a b", "é", strings.Repeat("x", 200)})
	for range rapid.IntRange(0, 12).Draw(t, "lines") {
		line := Line{Tenant: names.Draw(t, "tenant"), Backend: names.Draw(t, "backend"), Model: names.Draw(t, "model")}
		s[line] = Totals{colAttempts: rapid.Int64Range(1, 200).Draw(t, "attempts"), colCost: rapid.Int64Range(0, math.MaxInt64).Draw(t, "cost")}
	}
	return s
}

func TestPackedSheetsAddAndMergeAsMapsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawSheet(t), drawSheet(t)
		sum, most := maps.Clone(a), maps.Clone(a)
		for line, totals := range b {
			sum[line], most[line] = a[line].plus(totals), a[line].atLeast(totals)
		}
		for want, p := range map[*sheet]packed{&sum: a.pack().plus(b.pack()), &most: a.pack().atLeast(b.pack())} {
			text, _ := p.MarshalText()
			var read packed
			got, err := sheet{}, read.UnmarshalText(text)
			for line, totals := range read.rows {
				got[line] = *totals
			}
			if err != nil || !maps.Equal(got, *want) || read != want.pack() {
				t.Fatalf("want %v, got %v and error %v", *want, got, err)
			}
		}
	})
}

func TestDamagedSheetIsRefusedOrSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes := append([]byte(drawSheet(t).pack()), 0)
		bytes[rapid.IntRange(0, len(bytes)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		text, _ := packed(bytes[:len(bytes)-rapid.IntRange(0, 1).Draw(t, "cut")]).MarshalText()
		var read packed
		if read.UnmarshalText(text) != nil {
			return
		}
		seen := map[Line]bool{}
		for line, totals := range read.rows {
			if seen[line] || totals.atLeast(Totals{}) != *totals {
				t.Fatalf("%v is repeated or negative: %v", line, *totals)
			}
			seen[line] = true
		}
	})
}

func TestReportOfTooManyRowsIsRefused(t *testing.T) {
	s, hours := sheet{}, map[Hour]packed{}
	for i := range 1000 {
		s[Line{Tenant: strconv.Itoa(i)}] = Totals{colAttempts: 1}
	}
	rows := s.pack()
	for hour := range Hour(mostRows/1000 + 1) {
		hours[hour] = rows
	}
	if _, err := grouped(hours, []string{"tenant", "hour"}); err == nil {
		t.Error("the rows had no limit")
	}
	if groups, err := grouped(hours, []string{"tenant", "day"}); err != nil || len(groups) != 21*1000 {
		t.Errorf("got %d rows and error %v", len(groups), err)
	}
}
