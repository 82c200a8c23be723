package inquiry

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tradewind/internal/admin"
	"tradewind/internal/llm"
	"tradewind/internal/recent"
	"tradewind/internal/routing"
)

const (
	// DefaultInputTokens is the prompt that is explained unless another size is given.
	DefaultInputTokens = 1000
	mostTokens         = 100_000_000
)

// Story is the answer of the why call.
type Story struct {
	RequestID string `json:"request_id"`
	// Attempts are oldest first. There are none if no extproc that answered remembers the request.
	Attempts []recent.Attempt `json:"attempts"`
	// Asked counts the extprocs that answered. Unheard names the others, which may know more.
	Asked   int      `json:"asked"`
	Unheard []string `json:"unheard,omitempty"`
}

// Why asks every extproc about a request. running names those that are known to run, connected or not.
func (h *Hub) Why(ctx context.Context, asked url.Values, running []string) (Story, error) {
	story := Story{RequestID: strings.TrimSpace(asked.Get("id"))}
	if story.RequestID == "" {
		return story, admin.Refuse(http.StatusBadRequest, "id is missing; it is the reply's x-request-id")
	}
	id, found := recent.IDOf([]byte(story.RequestID)), map[string][]recent.Note{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, l := range h.current() {
		running = append(running, l.Name)
		asking.Go(func() {
			if a, answered := l.ask(ctx, question{Find: &id}); answered {
				mu.Lock()
				defer mu.Unlock()
				found[l.Name] = a.Notes
			}
		})
	}
	asking.Wait()
	slices.Sort(running)
	story.Unheard = slices.DeleteFunc(slices.Compact(running), func(name string) bool {
		_, heard := found[name]
		return heard
	})
	story.Attempts, story.Asked = recent.Join(found), len(found)
	return story, nil
}

// Explained is the answer of the explain call.
type Explained struct {
	// Extproc is the replica that rehearsed the pick.
	Extproc Extproc `json:"extproc"`
	routing.Explanation
}

// Explain has one extproc rehearse a request. Unless the query names a region, it prefers one of home.
func (h *Hub) Explain(ctx context.Context, asked url.Values, home string) (Explained, error) {
	rehearsal, err := readRehearsal(asked)
	if err != nil {
		return Explained{}, err
	}
	links, region := h.current(), asked.Get("region")
	if here := slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return l.Region != cmp.Or(region, home) }); region != "" || len(here) > 0 {
		links = here
	}
	// Two silent replicas take up as much time as a caller has.
	for _, l := range links[:min(len(links), 2)] {
		if a, answered := l.ask(ctx, question{Explain: rehearsal}); answered && a.Explanation != nil {
			return Explained{l.Extproc, *a.Explanation}, nil
		}
	}
	if len(links) > 0 {
		return Explained{}, admin.Refuse(http.StatusServiceUnavailable, "extproc %s gave no answer within %s; it may be overloaded", links[0].Name, patience)
	}
	if region != "" {
		return Explained{}, admin.Refuse(http.StatusServiceUnavailable, "no extproc of the region %q answers this xds; status lists them", region)
	}
	return Explained{}, admin.Refuse(http.StatusServiceUnavailable, "no extproc answers this xds, and only an extproc can say how it would pick")
}

func readRehearsal(asked url.Values) (r *Rehearsal, err error) {
	r = &Rehearsal{Model: asked.Get("model"), Tenant: asked.Get("tenant"), Scope: asked.Get("scope"), Priority: asked.Get("priority")}
	mistake := func(name, want string) {
		err = cmp.Or(err, admin.Refuse(http.StatusBadRequest, "%s is %q; write %s", name, asked.Get(name), want))
	}
	tokens := func(name string, usual int) float64 {
		count, bad := strconv.Atoi(cmp.Or(asked.Get(name), strconv.Itoa(usual)))
		if bad != nil || count < 0 || count > mostTokens {
			mistake(name, "a whole number from 0 to 100000000")
		}
		return float64(count)
	}
	if r.Model == "" {
		mistake("model", "the name that a client would send")
	}
	r.InputTokens, r.OutputTokens = tokens("input_tokens", DefaultInputTokens), tokens("output_tokens", 0)

	var endpoints []string
	for endpoint := range llm.NumEndpoints {
		endpoints = append(endpoints, endpoint.String())
	}
	if at := slices.Index(endpoints, cmp.Or(strings.ToLower(asked.Get("endpoint")), llm.Chat.String())); at < 0 {
		mistake("endpoint", "one of "+strings.Join(endpoints, ", "))
	} else {
		r.Endpoint = llm.Endpoint(at)
	}
	stream, bad := strconv.ParseBool(cmp.Or(asked.Get("stream"), "true"))
	if r.Stream = stream && r.Endpoint.Streams(); bad != nil {
		mistake("stream", "true or false")
	}
	for need := range strings.FieldsFuncSeq(strings.ToLower(asked.Get("needs")), func(c rune) bool { return c == ',' || c == ' ' }) {
		if r.Needs = append(r.Needs, llm.Feature(need)); !slices.Contains(llm.Features, llm.Feature(need)) {
			mistake("needs", "any of vision, audio, tools and json_schema, with commas between")
		}
	}
	return r, err
}
