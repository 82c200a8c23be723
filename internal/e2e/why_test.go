package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"tradewind/internal/inquiry"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
	"tradewind/internal/wire"
)

// expectScreen wants phrases in output that fits a terminal.
func expectScreen(t *testing.T, output string, phrases ...string) {
	t.Helper()
	t.Log("\n" + output)
	expectWords(t, output, phrases...)
	for line := range strings.SplitSeq(output, "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("this line is too wide: %s", line)
		}
	}
}

func storyAt(admin, id string) (story inquiry.Story) {
	_ = json.Unmarshal([]byte(rig.Fetch("http://"+admin+"/v1/why?id="+id)), &story) // No answer is an empty story.
	return story
}

func awaitLinks(t *testing.T, admin string, extprocs int) {
	t.Helper()
	rig.Eventually(t, "xds can ask every extproc", func() bool { return storyAt(admin, "none").Asked == extprocs })
}

// awaitStory waits until that many attempts have ended.
func awaitStory(t *testing.T, admin string, reply rig.Reply, attempts int) (story inquiry.Story) {
	t.Helper()
	rig.Eventually(t, "every attempt has been settled", func() bool {
		story = storyAt(admin, reply.Header.Get(wire.RequestIDHeader))
		return len(story.Attempts) == attempts && story.Attempts[0].End != nil && story.Attempts[attempts-1].End != nil
	})
	return story
}

func TestWhyTellsEachAttemptOnWhicheverReplica(t *testing.T) {
	t.Parallel()
	// A prompt that does not fit is retried, and is never held against the backend.
	small := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":{"code":"context_length_exceeded","message":%q}}`, "maximum context length, in "+r.Body)
	})
	failing, sound, gone, held := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprintf(w, `{"error":{"message":%q}}`, r.Body)
	}), rig.StartMock(t, mock.Options{Tokens: 7}), rig.StartMock(t, mock.Options{}), startPausing(t)
	redis := testbed.StartRedis(t)
	g, replicas := startTwoXDS(t, fmt.Sprintf(`
backends: {small: {url: %q}, sound: {url: %q}, failing: {url: %q}, gone: {url: %q}, held: {url: %q}}
models:
  long: {strategy: ordered, targets: [{backend: small, context: 1000}, {backend: sound, price: {input: 1000, output: 2000}}]}
  moved: {strategy: ordered, targets: [{backend: gone}, {backend: sound}]}
  lost: {targets: [{backend: failing}]}
  m: {targets: [{backend: held}]}`, small.URL, sound.URL, failing.URL, gone.URL, held.URL), redis)
	awaitLinks(t, replicas[0].admin, 2)
	awaitLinks(t, replicas[1].admin, 2)

	var reply rig.Reply
	var acrossAttempts, withinAttempt bool
	turn := 0
	rig.Eventually(t, "the replicas have shared a request's attempts, and a stream's pick and end", func() bool {
		turn++
		reply = g.Stream("long")
		rig.Expect(t, reply, http.StatusOK, "sound")
		story := awaitStory(t, replicas[turn%2].admin, reply, 2)
		first, second := story.Attempts[0], story.Attempts[1]
		if first.Number != 1 || first.Backend != "small" || first.End.Outcome != "does_not_fit" || first.End.Status != http.StatusBadRequest ||
			second.Number != 2 || second.End.Outcome != "success" || second.End.OutputTokens != 7 || second.End.FirstToken == 0 {
			t.Fatalf("got %+v ending %+v, then %+v ending %+v", first, first.End, second, second.End)
		}
		expectDollars(t, "the stream", 0.001*float64(second.End.InputTokens)+0.014, second.End.Cost)
		acrossAttempts = acrossAttempts || first.Pick.Extproc != second.Pick.Extproc
		withinAttempt = withinAttempt || second.Pick.Extproc != second.End.Extproc
		return acrossAttempts && withinAttempt
	})
	id := reply.Header.Get(wire.RequestIDHeader)
	expectScreen(t, g.CLI("why", id), "a stream for long (chat) 1. small found the prompt too long", "ordered chose it among 2",
		"2. sound answered after", "and 7 out, for $0.0")
	if strings.Contains(redisContent(t, redis), id) {
		t.Error("Redis holds the request's id")
	}

	finish := held.openStream(t, g.Client, wire.RequestIDHeader, "my own id")
	expectScreen(t, g.CLI("why", "my own id"), "held has it")
	finish()

	reply = g.Do(http.MethodPost, rig.ChatPath, strings.Replace(rig.ChatBody("lost", false), "Hi", "secret prompt", 1))
	told := g.CLI("why", reply.Header.Get(wire.RequestIDHeader))
	if expectScreen(t, told, "failing failed after", "refused it with 500 backend_failed"); strings.Contains(told, "secret") {
		t.Error("why quotes the prompt")
	}
	expectScreen(t, g.CLI("why", g.Chat("nonesuch").Header.Get(wire.RequestIDHeader)), `404 model_not_found: The model "nonesuch"`)
	expectFailure(t, g.StartCLI("why", "never-sent"), "no extproc remembers the request (2 asked)")

	gone.Stop()
	if reply = g.Chat("moved"); reply.Attempts() == 2 { // A probe may have found it dead first.
		awaitStory(t, g.Admin, reply, 2)
		expectScreen(t, g.CLI("why", reply.Header.Get(wire.RequestIDHeader)), "1. gone failed after", "(Envoy: upstream reset", "2. sound answered")
	}
}

func TestExtprocAnswersEveryXDSBehindOneName(t *testing.T) {
	t.Parallel()
	dns := rig.StartDNS(t, "127.0.0.1", "127.0.0.2")
	g := rig.StartWithoutEnvoy(t, rig.Options{Config: inOrder("", rig.StartMock(t, mock.Options{})), Env: []string{dns.Env}})
	shared, err := os.ReadFile(g.ConfigFile())
	if err != nil {
		t.Fatal(err)
	}
	file, admin := filepath.Join(t.TempDir(), "tradewind.yaml"), testbed.FreeAddr(t)
	rig.WriteFile(t, file, strings.Replace(string(shared), g.Admin, admin, 1))
	rig.Command(t, nil, "xds", "-c", file, "--listen", "127.0.0.2:"+portOf(g.XDSAddress)).AwaitOutput("xds is serving")

	e := g.Extprocs[0]
	e.Kill()
	awaitLinks(t, g.Admin, 0)
	expectFailure(t, g.StartCLI("explain", "m"), "no extproc answers this xds")
	e.Args[slices.Index(e.Args, "--xds")+1] = "xds.test:" + portOf(g.XDSAddress)
	e.Start()
	awaitLinks(t, g.Admin, 1)
	awaitLinks(t, admin, 1)
}

func TestExplainShowsEveryCandidate(t *testing.T) {
	t.Parallel()
	backend := rig.StartMock(t, mock.Options{})
	g := rig.Start(t, rig.Options{Env: keysOf("acme", "poor"), Config: fmt.Sprintf(`
gateway: {region: paris}
regions: {paris: {scope: EUROPE}, iowa: {scope: US}}
backends: {cheap: {url: %q, region: paris}, dear: {url: %[1]q, region: paris}, abroad: {url: %[1]q, region: iowa}}
models:
  m:
    targets:
      - {backend: dear, price: {input: 10, output: 20}}
      - {backend: cheap, price: {input: 1, output: 2}, lacks: [vision]}
      - {backend: abroad, price: {input: 0.1, output: 0.2}}
tenants:
  acme: {api_keys: [{env: KEY_acme}], scope: EUROPE}
  poor: {api_keys: [{env: KEY_poor}], budget: {usd: 0.0000001, per: month}}`, backend.URL)})
	awaitLinks(t, g.Admin, 1)
	expectScreen(t, g.CLI("explain", "m", "--tenant", "acme", "--input", "2000", "--output", "500"),
		"m (adaptive), in scope EUROPE, for 2000 tokens in and 500 out", "cheap 100% $0.00300", "dear 0% $0.0300", "abroad never $0.000300",
		"abroad: ruled out as a backend outside scope EUROPE", "it would go to cheap")
	if seen := backend.Seen(); len(seen) > 0 {
		t.Errorf("a backend got %v", seen)
	}
	rig.Expect(t, g.Stream("m", as("acme")...), http.StatusOK, "cheap")
	expectScreen(t, g.CLI("explain", "m", "--tenant", "acme", "--needs", "vision"), "lacking some of [vision]", "it would go to dear")
	expectScreen(t, g.CLI("explain", "m"), "refused with 403", "name one with --tenant")
	rig.Expect(t, g.Chat("m", as("poor")...), http.StatusOK)
	expectScreen(t, g.CLI("explain", "m", "--tenant", "poor"), "budget_exhausted")
	for flags, want := range map[string]string{
		"--needs telepathy": `needs is "telepathy"`, "--input -1": "a whole number", "--endpoint chats": "one of chat, completions", "--region mars": `region "mars"`,
	} {
		expectFailure(t, g.StartCLI(append([]string{"explain", "m"}, strings.Fields(flags)...)...), want)
	}
}
