//go:build savings

package rivals

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

func readData[T any](t *testing.T, name string, read func(io.Reader) (T, error)) T {
	t.Helper()
	file, err := os.Open(filepath.Join(os.Getenv("TRADEWIND_DATA"), name))
	if err != nil {
		t.Fatalf("TRADEWIND_DATA must name the directory of public data: %v", err)
	}
	defer file.Close()
	value, err := read(file)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

func readLLMPerf(from io.Reader) (timings []sim.Timing, err error) {
	var replies []struct {
		Error      any     `json:"error_code"`
		FirstToken float64 `json:"ttft_s"`
		Total      float64 `json:"end_to_end_latency_s"`
		Tokens     float64 `json:"number_output_tokens"`
	}
	err = json.NewDecoder(from).Decode(&replies)
	for _, r := range replies {
		if r.Error == nil && r.Tokens > 1 {
			timings = append(timings, sim.Timing{FirstToken: ms(1000 * r.FirstToken), PerToken: ms(1000 * (r.Total - r.FirstToken) / (r.Tokens - 1))})
		}
	}
	return timings, err
}

func measuredTimings(t *testing.T) func(string) []sim.Timing {
	return func(set string) []sim.Timing { return readData(t, "llmperf/individual/"+set+"_70b.json", readLLMPerf) }
}

func azureTrace(t *testing.T) []sim.Request {
	return readData(t, "azure-llm-2023/AzureLLMInferenceTrace_conv.csv", sim.ReadAzure)
}

// azureWorld plays the Azure trace at a multiple of its rate, from another point for each seed.
func azureWorld(t *testing.T, name string, members []member, rate float64) *world {
	trace := sim.Faster(azureTrace(t), rate)
	return &world{name, members, routing.SLO{FirstToken: time.Second}, func(seed uint64) []sim.Request {
		return sim.Window(trace, time.Duration(seed-1)*trace[len(trace)-1].At/5, runLength)
	}}
}

func mixedWorld(t *testing.T) *world {
	return azureWorld(t, "shards and providers", slices.Concat(shards(), providers(measuredTimings(t))), 4)
}

func providersWorld(t *testing.T) *world {
	return azureWorld(t, "providers only", providers(measuredTimings(t)), 4)
}

func mooncakeWorld(t *testing.T, cacheTokens int) *world {
	trace := readData(t, "mooncake/conversation_trace.jsonl", sim.ReadMooncake)
	return cachingWorld(measuredTimings(t), cacheTokens, func(uint64) []sim.Request { return trace })
}
