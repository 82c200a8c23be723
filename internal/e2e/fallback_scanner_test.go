package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"tradewind/internal/llm"
	"tradewind/internal/rig"
)

// awkwardBodies are JSON objects that hold the model anywhere, any number of times and in any spelling.
func awkwardBodies(count int) (bodies []string) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	space := func() string { return pick("", "", " ", "\r\n\t") }
	member := func(key, value string) string { return space() + key + space() + ":" + space() + value + space() }
	model := func() string {
		return member(
			pick(`"model"`, `"model"`, `"model"`, `"model"`, `"mod\u0065l"`, `"\u006d\u006F\u0064\u0065\u006c"`, `"Model"`, `"\u004dODEL"`),
			pick(`"m"`, `"org/m"`, `"org\/m"`, `"\u006d1234"`, `"a\"b"`, `"a\\"`, `"a\\u0041"`, `"modèle"`, `"mod\u00e8le"`, `"\u6a21\u578b"`,
				`"\ud83d\ude00"`, `"\ud83d!"`, `"\ude00\ud83d\ude00"`, `"100%"`, `"`+strings.Repeat(`\u0061`, llm.MaxModelName)+`"`,
				`""`, `"a\nb"`, `"a\u0000"`, `"a\u007f"`, `"a\u0085"`, `"`+strings.Repeat("a", llm.MaxModelName+1)+`"`, `null`, `["m"]`, `{"model":"m"}`))
	}
	other := func() string {
		return member(
			pick(`"a"`, `"models"`, `"model "`, `"\"model"`, `"model\\"`, `"\\u006dodel"`, `""`, `"}"`),
			pick(`1e3`, `"model"`, `"\\"`, `"\",\"model\":\"x"`, `"]}"`, `"{["`, `{"model":"nested"}`, `["model",{"model":[{}]}]`))
	}
	for range count {
		var members []string
		for range []int{0, 1, 1, 1, 1, 1, 2}[random.IntN(7)] {
			members = append(members, model())
		}
		for range random.IntN(4) {
			members = append(members, other())
		}
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		bodies = append(bodies, pick("", "", "\ufeff")+space()+"{"+strings.Join(members, ",")+"}"+space())
	}
	return bodies
}

func TestFallbackReadsTheModelAsTheExtprocDoes(t *testing.T) {
	t.Parallel()
	echo := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) { _, _ = io.WriteString(w, r.Body) })
	g := rig.Start(t, rig.Options{Config: fmt.Sprintf(`{backends: {a: {url: %q}}, models: {"*": {targets: [{backend: a, model: renamed}]}}}`, echo.URL)})
	g.KillExtprocs()

	expectAgreement := func(t *testing.T, body string) {
		t.Helper()
		reply := g.Do(http.MethodPost, llm.Embeddings.Path(), body)
		parsed, refusal := llm.ParseRequest([]byte(body))
		if refusal != nil {
			if reply.Status != refusal.Status || reply.Field("error.code") != refusal.Code {
				t.Errorf("%.200q: want %q, got %v", body, refusal.Message, reply)
			}
			return
		}
		splice := parsed.Splice(llm.Embeddings, llm.Quote("renamed"), false)
		if name := reply.Header.Get("x-tradewind-model"); name != parsed.Model || reply.Body != string(splice.AppendTo(nil)) {
			t.Errorf("%.200q: want the model %q and only that renamed, got %q and %v", body, parsed.Model, name, reply)
		}
	}

	t.Run("awkward bodies", func(t *testing.T) {
		for _, body := range append(awkwardBodies(600),
			``, `model`, `"model":"m"`, `["model":"m"]`, `[{"model":"m"}]`, `{"model":"m"`, `{"model":"m`, `{"model":`, `{"model":"m\x"}`,
			`{"model":"m\u12"}`, `{"model":"m"}}`, `{"model":"m"}x`, `x{"model":"m"}`, `{}{"model":"m"}`, `{"model":"m"}{"model":"n"}`,
			`{"a":{}}],"model":"m",[{}`,
		) {
			expectAgreement(t, body)
		}
	})
	// A scan that went back over its input would need hours for this.
	t.Run("20 MB of what the scanner stops at", func(t *testing.T) {
		fill := func(piece string) string { return strings.Repeat(piece, 4<<20/len(piece)) }
		expectAgreement(t, `{"a":"`+fill(`\\`)+fill(`\\\"`)+`",`+fill(`"k":"model", `)+`"b":[`+fill(`{"model":[]},`)+`0],"model"`+fill(" ")+`:"m"}`)
	})
}
