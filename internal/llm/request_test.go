package llm

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// A fixed seed, unless the command line gives another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func spliced(t rapid.TB, body, name string, wantUsage bool) string {
	t.Helper()
	request, refusal := ParseRequest([]byte(body))
	if refusal != nil {
		t.Fatalf("%s was refused: %s", body, refusal.Message)
	}
	splice := request.Splice(Chat, Quote(name), wantUsage)
	out := string(splice.AppendTo(nil))
	if len(out) != splice.Len() || splice.Changed() != (out != body) {
		t.Fatalf("%s: Len is %d and Changed is %t for %s", body, splice.Len(), splice.Changed(), out)
	}
	return out
}

var (
	space       = rapid.SampledFrom([]string{"", "", " ", "\r\n\t"})
	otherMember = rapid.SampledFrom([]string{
		`"seed":18446744073709551615`, `"z":1.50e+3`, `"tools":[{"model":"nested","b":1,"a":{"stream":true}}]`, `"models":["x"]`,
		`"text":"say \"model\":\"x\" \\"`, `"\u00e9":"\ud83d\ude00"`, `"":null`, `"metadata":{"stream_options":{}}`,
	})
)

func TestSpliceChangesOnlyTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var before, after strings.Builder
		for _, member := range rapid.SliceOfN(otherMember, 0, 4).Draw(t, "before") {
			before.WriteString(member + space.Draw(t, "") + "," + space.Draw(t, ""))
		}
		for _, member := range rapid.SliceOfN(otherMember, 0, 4).Draw(t, "after") {
			after.WriteString(space.Draw(t, "") + "," + member)
		}
		key := rapid.SampledFrom([]string{`"model"`, `"mod\u0065l"`}).Draw(t, "key")
		head := space.Draw(t, "") + "{" + before.String() + key + space.Draw(t, "") + ":" + space.Draw(t, "")
		tail := after.String() + space.Draw(t, "") + "}" + space.Draw(t, "")
		name := rapid.String().Draw(t, "name")
		if got, want := spliced(t, head+`"a\/b"`+tail, name, true), head+string(Quote(name))+tail; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

// A body that the standard parser refuses must not be routed on a guess, and none may crash the reader.
func TestDamagedBodiesAgreeWithTheStandardParser(t *testing.T) {
	const whole = `{"messages":[{"role":"user","content":"a, b"}],"n":[1,-2.5e3,true,null],"model":"m","stream":false}`
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(0, len(whole)).Draw(t, "at")
		body := whole[:at] + rapid.StringOfN(rapid.RuneFrom([]rune(`{}[]",:1 `)), 0, 2, -1).Draw(t, "inserted") +
			whole[rapid.SampledFrom([]int{at, min(at+1, len(whole)), len(whole)}).Draw(t, "resume"):]
		var fields map[string]any
		err := json.Unmarshal([]byte(body), &fields)
		if request, refusal := ParseRequest([]byte(body)); refusal == nil && (err != nil || fields["model"] != request.Model) {
			t.Fatalf("%s was read as model %q; the standard parser says %v, %v", body, request.Model, fields["model"], err)
		}
	})
}

func TestRefusalsNameTheCause(t *testing.T) {
	for body, want := range map[string]string{
		``:                                               "not a JSON object",
		`[{"model":"a"}]`:                                "not a JSON object",
		`{"model":"a",}`:                                 "near byte 13",
		`{"model":"a"} {"model":"b"}`:                    "near byte 14",
		`{"model":"a","mod\u0065l":"b"}`:                 `"model" appears twice`,
		`{"model":"a","MODEL":"b"}`:                      `"MODEL" must be spelt "model"`,
		`{"model":"a","ſtream":true}`:                    `must be spelt "stream"`,
		`{"messages":[{"model":"a"}]}`:                   `no "model"`,
		`{"model":["a"]}`:                                `"model" must be a string`,
		`{"model":"a\r\nx-injected: true"}`:              "control characters",
		`{"model":"a","stream":"true"}`:                  "true or false",
		`{"model":"a","x":` + strings.Repeat("[", 1<<20): "nested too deeply",
	} {
		if _, refusal := ParseRequest([]byte(body)); refusal == nil || !strings.Contains(refusal.Message, want) {
			t.Errorf("%.60s: want %q, got %+v", body, want, refusal)
		}
	}
}

func TestAskingForUsageKeepsTheClientsOptions(t *testing.T) {
	for options, want := range map[string]string{
		``:                          `,"stream_options":{"include_usage":true}`,
		`,"stream_options":null`:    `,"stream_options":{"include_usage":true}`,
		`,"stream_options":{ }`:     `,"stream_options":{"include_usage":true }`,
		`,"stream_options":{"x":1}`: `,"stream_options":{"x":1,"include_usage":true}`,
		`,"stream_options":{"include_usage":false,"x":1}`: `,"stream_options":{"include_usage":true,"x":1}`,
		`,"stream_options":{"include_usage":true}`:        `,"stream_options":{"include_usage":true}`,
		`,"stream_options":7`:                             `,"stream_options":7`,
	} {
		if got := spliced(t, "\ufeff"+`{"model":"a","stream":true`+options+`}`, "b", true); got != `{"model":"b","stream":true`+want+`}` {
			t.Errorf("%s became %s", options, got)
		}
	}
	if got := spliced(t, `{"stream_options":{},"stream":true,"model":"a"}`, "b", true); got != `{"stream_options":{"include_usage":true},"stream":true,"model":"b"}` {
		t.Errorf("got %s", got)
	}
}

func TestNeeds(t *testing.T) {
	for fields, want := range map[string][]Feature{
		`"tools":[ ],"messages":[{"content":"use \"type\":\"image_url\""}],"response_format":{"type":"json_object"}`: nil,
		`"tools":[{"parameters":{"type":"image"}}]`:                                               {Tools},
		`"messages":[{"content":[{"type" : "image_url"},{"type":"input_audio"}]}]`:                {Vision, Audio},
		`"input":[{"content":[{"type":"input_image"}]}],"text":{"format":{"type":"json_schema"}}`: {Vision, JSONSchema},
	} {
		request, _ := ParseRequest([]byte(`{"model":"a",` + fields + `}`))
		if got := request.Needs(); !slices.Equal(got, want) {
			t.Errorf("%s needs %v, want %v", fields, got, want)
		}
	}
}

func TestAttachmentsDoNotCountAsText(t *testing.T) {
	image := strings.Repeat("QUJD", 1<<18)
	for content, want := range map[string]float64{
		fmt.Sprintf(`{"url":"data:image/png;base64,%s"}`, image):                     tokensPerAttachment,
		fmt.Sprintf(`{"type":"base64","media_type":"image/png","data":"%s"}`, image): tokensPerAttachment,
		fmt.Sprintf(`"%s"`, strings.Repeat("base64, ", 50_000)):                      100_000,
	} {
		request, _ := ParseRequest([]byte(`{"model":"a","input":` + content + `}`))
		if got := request.EstimatedTokens(); got < want || got > want+tokensPerAttachment+100 {
			t.Errorf("%.50s: %v tokens, want about %v", content, got, want)
		}
	}
}

func BenchmarkParseRequest(b *testing.B) {
	for _, size := range []int{1 << 10, 512 << 10} {
		body := []byte(`{"model":"a","messages":[{"role":"user","content":"` + strings.Repeat("a table of bases, ", size/18) + `"}]}`)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				request, _ := ParseRequest(body)
				request.EstimatedTokens()
			}
		})
	}
}
