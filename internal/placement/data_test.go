//go:build placement

package placement

import (
	"bytes"
	"encoding/csv"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"tradewind/internal/routing"
)

func readData(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(os.Getenv("TRADEWIND_DATA"), name))
	if err != nil {
		t.Fatalf("%v; set TRADEWIND_DATA to the directory that docs/placement.md describes", err)
	}
	return data
}

func readRows(t *testing.T, name string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(bytes.NewReader(readData(t, name))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// roundTrips holds the mean between each two Google Cloud regions, on the premium network.
func roundTrips(t *testing.T) map[[2]string]time.Duration {
	trips := map[[2]string]time.Duration{}
	for _, row := range readRows(t, "rtt-skyplane/latency.csv") {
		from, fromGoogle := strings.CutPrefix(row[0], "gcp:")
		to, toGoogle := strings.CutPrefix(row[3], "gcp:")
		if fromGoogle && toGoogle && row[1] == "PREMIUM" && row[4] == "PREMIUM" && row[7] != "" {
			const zone = len("-a")
			trips[[2]string{from[:len(from)-zone], to[:len(to)-zone]}] = time.Duration(mustFloat(t, row[7]) * float64(time.Millisecond))
		}
	}
	return trips
}

// googleMarket offers Google Cloud's eight-GPU machines, at list prices, in each region with known round trips.
func googleMarket(t *testing.T) market {
	var prices struct {
		Compute struct {
			Instance map[string]struct{ Cost map[string]map[string]float64 }
		}
	}
	if err := yaml.Load(readData(t, "gcp-gpu-prices/pricing.gpu.yml"), &prices); err != nil {
		t.Fatal(err)
	}
	trips := roundTrips(t)
	m := market{rtt: func(a, b string) time.Duration {
		trip := max(trips[[2]string{a, b}], trips[[2]string{b, a}])
		if trip == 0 && a != b {
			t.Fatalf("no round trip between %s and %s", a, b)
		}
		return trip
	}}
	machines := map[string]string{
		"a2-highgpu-8g": "A100", "a2-ultragpu-8g": "A100-80GB", "a3-highgpu-8g": "H100", "g2-standard-96": "L4", "g4-standard-384": "RTX6000",
	}
	scopes := map[string]routing.Scope{
		"us": "US", "europe": "EUROPE", "asia": "APAC", "australia": "APAC", "northamerica": "CANADA", "southamerica": routing.Global,
	}
	for _, machine := range slices.Sorted(maps.Keys(machines)) {
		costs := prices.Compute.Instance[machine].Cost
		for _, region := range slices.Sorted(maps.Keys(costs)) {
			if region != "us-central1" && trips[[2]string{region, "us-central1"}] == 0 {
				continue
			}
			continent, _, _ := strings.Cut(region, "-")
			const hoursInMonth = 730
			for i, price := range []float64{costs[region]["month_1y"] / hoursInMonth, costs[region]["hour"], costs[region]["hour_spot"]} {
				// Spot is listed at 60% to 91% off; a lower figure is a slip in the source.
				if price > 0 && price >= 0.09*costs[region]["hour"] {
					m.offers = append(m.offers, Pool{
						Region: region, Scope: scopes[continent], Accelerator: machines[machine], Tier: Tiers[i], PricePerGPUHour: price / 8,
					})
				}
			}
		}
	}
	return m
}
