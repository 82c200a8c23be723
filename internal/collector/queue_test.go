package collector

import (
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tradewind/internal/config"
	"tradewind/internal/routing"
)

const vllmPage = `# TYPE vllm:num_requests_waiting gauge
vllm:num_requests_waiting{engine="0",model_name="a b"} 3.0
vllm:num_requests_waiting{engine="1",model_name="a b"} 4.0
vllm:num_requests_waiting_by_reason{reason="capacity"} 100
vllm:num_requests_running{engine="0",model_name="a b"} 2.0
`

func TestParseQueue(t *testing.T) {
	for page, want := range map[string]routing.QueueReading{
		vllmPage: {Waiting: 7, Running: 2},
		"sglang:num_queue_reqs{tp_rank=\"0\"} 1\nsglang:num_running_reqs{tp_rank=\"0\"} 5\n": {Waiting: 1, Running: 5},
		"a flaw {\nllamacpp:requests_deferred 6\r\nllamacpp:requests_processing 1":           {Waiting: 6, Running: 1},
		"vllm:num_requests_waiting NaN\nvllm:num_requests_running 1\n":                       {Running: 1},
	} {
		got, found := parseQueue([]byte(page))
		if !found || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v (%t), want %+v from:\n%s", got, found, want, page)
		}
	}
	for _, page := range []string{"", "<html>", "go_goroutines 5\n", "vllm:num_requests_waiting{ 1\n", "vllm:num_requests_waiting -1\n"} {
		if got, found := parseQueue([]byte(page)); found {
			t.Errorf("read %+v from %q", got, page)
		}
	}
}

func TestUselessMetricsPageIsLeftAlone(t *testing.T) {
	for name, page := range map[string]http.Handler{
		"missing":      http.NotFoundHandler(),
		"switched off": answering(http.StatusNotImplemented, ""),
		"other gauges": answering(http.StatusOK, "go_goroutines 5\n"),
		"too large":    answering(http.StatusOK, vllmPage+strings.Repeat("#\n", maxMetricsPage)),
	} {
		t.Run(name, func(t *testing.T) {
			mux := http.NewServeMux()
			mux.Handle("/metrics", page)
			backend, seen := serve(t, mux)
			r := newRig(t, map[string]config.Backend{"a": backend})
			r.start("one")
			eventually(t, "the log line", func() bool { return r.logged("does not report its queue") == 1 })
			seen.awaitHealthProbes(t)
			equal(t, "scrapes", len(seen.calls("GET /metrics")), 1)
		})
	}
}

func TestHangingMetricsAgeOutAndLeaveHealthAlone(t *testing.T) {
	var stuck atomic.Bool
	var stuckScrapes atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, r *http.Request) {
		if stuck.Load() {
			stuckScrapes.Add(1)
			hanging(w, r)
		}
		answering(http.StatusOK, vllmPage)(w, r)
	})
	backend, _ := serve(t, mux)
	r := newRig(t, map[string]config.Backend{"a": backend})
	r.timing.readingLifetime = time.Second
	r.start("one")
	first := r.await("a queue reading", func(all routing.Readings) bool { return all.Backends["a"].Queue != nil })
	equal(t, "waiting", first.Backends["a"].Queue.Waiting, 7)
	r.wantMetric(`tradewind_probe_queue_depth{backend="a",holder="one",state="waiting"} 7`)

	stuck.Store(true)
	r.await("the reading to age", func(all routing.Readings) bool {
		queue := all.Backends["a"].Queue
		return queue != nil && queue.Age > 10*beat
	})
	r.await("the reading to go", func(all routing.Readings) bool { return all.Backends["a"].Queue == nil })
	r.awaitHealth("a", "")
	equal(t, "scrapes at once", stuckScrapes.Load(), 1)
}
