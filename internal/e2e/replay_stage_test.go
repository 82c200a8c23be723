//go:build replay

package e2e

import (
	"bufio"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/sim"
	"tradewind/internal/study"
	"tradewind/internal/testbed"
	"tradewind/internal/wire"
)

// stage is one config twice over: as a study, and on real Envoy, two extprocs, Redis and mocks.
type stage struct {
	*study.Study
	t       *testing.T
	gateway *rig.Gateway
	mocks   map[string]*rig.Backend
}

// newStage starts each of replayBackends whose URL the config asks for, as $NAME.
func newStage(t *testing.T, options study.Options, config string) *stage {
	t.Helper()
	s := &stage{t: t, mocks: map[string]*rig.Backend{}}
	profiles := "backends:\n"
	config = os.Expand(config, func(name string) string {
		backend := replayBackends[name]
		backend.Tokens, backend.Observe = math.MaxInt32, func(*http.Request, []byte) {}
		s.mocks[name] = rig.StartMock(t, backend)
		start := fmt.Sprintf("first_token: %v, first_token_p95: %[1]v", backend.FirstToken)
		if backend.Slots > 0 {
			start = fmt.Sprintf("slots: %d", backend.Slots)
		}
		profiles += fmt.Sprintf("  %s: {%s, prefill_rate: %v, token_time: %v, availability: 1}\n", name, start, backend.PrefillRate, backend.TokenInterval)
		return s.mocks[name].URL
	})
	options.Replicas, options.Load, options.Seed = 2, 1, 1
	s.gateway = rig.Start(t, rig.Options{
		Config: config, Files: map[string]string{"backends.yaml": profiles}, Extprocs: options.Replicas, Redis: testbed.StartRedis(t),
	})
	options.ConfigFile, options.BackendsFile = filepath.Join(s.gateway.Folder, "tradewind.yaml"), filepath.Join(s.gateway.Folder, "backends.yaml")
	var err error
	if s.Study, err = study.New(options); err != nil {
		t.Fatal(err)
	}
	return s
}

// answer is what a client saw of a request that succeeded.
type answer struct {
	firstToken, total time.Duration
	cost              float64
	backend           string
}

// play sends each request at its time, and judges those after the warm-up by what their clients saw.
func (s *stage) play() (figures study.Figures) {
	var (
		clients           sync.WaitGroup
		mu                sync.Mutex
		firstTokens, ends []float64
		counted, met      float64
		// delays are what the gateway and this machine added to the first tokens of providers, whose own times are known.
		delays []float64
	)
	start := time.Now()
	for i, request := range s.Setup.Requests {
		time.Sleep(time.Until(start.Add(request.At)))
		clients.Go(func() {
			got, err := s.ask(i, request)
			if err != nil {
				s.t.Logf("the request at %v failed: %v", request.At, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if request.At < s.Setup.WarmUp {
				return
			}
			if counted++; err != nil {
				return
			}
			firstTokens, ends = append(firstTokens, got.firstToken.Seconds()), append(ends, got.total.Seconds())
			if b := replayBackends[got.backend]; b.Slots == 0 {
				delays = append(delays, (got.firstToken-b.FirstToken).Seconds()-float64(request.Prompt)/b.PrefillRate)
			}
			if figures.CostPer1000 += got.cost; got.firstToken <= s.Model.SLO.FirstToken {
				met++
			}
		})
	}
	clients.Wait()
	answered := float64(len(ends))
	if answered == 0 {
		s.t.Fatal("no request was answered")
	}
	s.t.Logf("the gateway and this machine delayed first tokens by %.3fs at P95", p95(delays))
	figures.CostPer1000 *= 1000 / answered
	figures.FirstTokenP95, figures.TotalP95 = p95(firstTokens), p95(ends)
	figures.Success, figures.WithinSLO, figures.HoldsSLO = answered/counted, met/counted, met/counted >= 0.95
	return figures
}

func p95(times []float64) float64 {
	if len(times) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(times))[int(math.Ceil(0.95*float64(len(times))))-1]
}

func (s *stage) ask(number int, request sim.Request) (got answer, err error) {
	// The mock counts four bytes of the messages as a token. The number keeps prompts from sharing a prefix.
	messages := fmt.Sprintf(`[{"role":"user","content":"%d`, number)
	messages += strings.Repeat(" ", max(4*request.Prompt-len(messages)-len(`"}]`), 0)) + `"}]`
	body := fmt.Sprintf(`{"model":%q,"stream":true,"stream_options":{"include_usage":true},"max_tokens":%d,"messages":%s}`,
		s.Setup.Model, request.Output, messages)

	sent := time.Now()
	response, err := s.gateway.Open(http.MethodPost, rig.ChatPath, body)
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	var used routing.Tokens
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		event := gjson.Parse(strings.TrimPrefix(lines.Text(), "data: "))
		if got.firstToken == 0 && event.Get("choices.0.delta.content").Str != "" {
			got.firstToken = time.Since(sent)
		}
		if usage := event.Get("usage"); usage.IsObject() {
			used = routing.Tokens{Input: usage.Get("prompt_tokens").Float(), Output: usage.Get("completion_tokens").Float()}
		}
	}
	got.total = time.Since(sent)
	if used.Output == 0 {
		return got, fmt.Errorf("status %d, and no usage", response.StatusCode)
	}
	got.backend = response.Header.Get(wire.BackendHeader)
	served := slices.IndexFunc(s.Backends, func(b study.Backend) bool { return b.Name == got.backend })
	got.cost = s.Backends[served].Price.Of(used)
	return got, lines.Err()
}

// busy watches a shard for a time, and returns the mean share of its slots in use.
func (s *stage) busy(shard string, watch time.Duration) float64 {
	running, samples := 0, 0
	for end := time.Now().Add(watch); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		running, samples = running+s.mocks[shard].Stats().Running, samples+1
	}
	return float64(running) / float64(samples*replayBackends[shard].Slots)
}
