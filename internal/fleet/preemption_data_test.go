//go:build placement

package fleet

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
)

// stockTrace is how many spot machines were alive, in order of time since the trace began.
type stockTrace []stockSample

type stockSample struct {
	at    time.Duration
	alive int
}

// shareAt is the machines alive, as a share of the most that ever were.
func (s stockTrace) shareAt(at time.Duration) float64 {
	alive, peak := 0, 0
	for _, sample := range s {
		if peak = max(peak, sample.alive); sample.at <= at {
			alive = sample.alive
		}
	}
	return float64(alive) / float64(peak)
}

func readPublicData(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(os.Getenv("TRADEWIND_DATA"), name))
	if err != nil {
		t.Fatalf("%v; set TRADEWIND_DATA to the directory that docs/placement.md describes", err)
	}
	return data
}

// readStockTrace reads either of Bamboo's forms: AWS's "ms,add|remove,node" or GCP's "date, time, alive".
func readStockTrace(t *testing.T, name string) (trace stockTrace) {
	t.Helper()
	reader := csv.NewReader(bytes.NewReader(readPublicData(t, "spot-bamboo/"+name)))
	reader.TrimLeadingSpace = true
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	if strings.HasSuffix(name, ".csv") {
		alive := 0
		for _, row := range rows {
			at, err := time.ParseDuration(row[0] + "ms")
			if err != nil {
				t.Fatal(err)
			}
			alive += map[string]int{"add": 1, "remove": -1}[row[1]]
			trace = append(trace, stockSample{at, alive})
		}
		return trace
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return slices.Compare(a[:2], b[:2]) })
	var first time.Time
	for i, row := range rows {
		at, timeErr := time.Parse(time.DateTime, row[0]+" "+row[1])
		alive, countErr := strconv.Atoi(row[2])
		if timeErr != nil || countErr != nil {
			t.Fatalf("%s: can't read %q", name, row)
		}
		if i == 0 {
			first = at
		}
		trace = append(trace, stockSample{at.Sub(first), alive})
	}
	return trace
}

type listPrice struct {
	OnDemand float64 `yaml:"hour"`
	Spot     float64 `yaml:"hour_spot"`
}

// a100Prices holds Google Cloud's, by region, for a machine with one GPU.
func a100Prices(t *testing.T) map[string]listPrice {
	t.Helper()
	var prices struct {
		Compute struct {
			Instance map[string]struct{ Cost map[string]listPrice }
		}
	}
	if err := yaml.Load(readPublicData(t, "gcp-gpu-prices/pricing.gpu.yml"), &prices); err != nil {
		t.Fatal(err)
	}
	return prices.Compute.Instance["a2-highgpu-1g"].Cost
}
