package llm

import (
	"strings"
	"testing"
	"time"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   Class
	}{
		{400, `{"error":{"message":"Invalid value: 'your credit balance'"}}`, CallersFault},
		{422, `{"detail":[{"msg":"field required"}]}`, CallersFault},
		{403, `{"error":{"message":"Your input was flagged by moderation"}}`, CallersFault},
		{404, `{"error":{"message":"Previous response with id 'r' not found."}}`, CallersFault},
		{400, `{"error":{"code":"context_length_exceeded"}}`, DoesNotFit},
		{400, `{"type":"error","error":{"message":"prompt is too long: 300000 tokens > 200000 maximum"}}`, DoesNotFit},
		{403, `{"error":{"message":"Input token count plus max_tokens must be less than the context length"}}`, DoesNotFit},
		{413, `<html>`, DoesNotFit},
		{404, `{"error":{"code":"model_not_found"}}`, NotFound},
		{400, `{"error":{"message":"Unknown parameter: stream_options"}}`, RejectsUsage},
		{429, `{"error":{"type":"rate_limit_error"}}`, Throttled},
		{429, `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}]`, Throttled},
		{503, ``, Busy}, {529, ``, Busy}, {498, ``, Busy},
		{402, ``, NoMoney}, {412, ``, NoMoney},
		{429, `{"error":{"type":"insufficient_quota"}}`, NoMoney},
		{429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, NoMoney},
		{400, `{"error":{"message":"You have reached your specified API usage limits."}}`, NoMoney},
		{401, `{"error":{"message":"Incorrect API key: sk-1"}}`, Misconfigured},
		{403, `{"message":"The token sk-1 has expired"}`, Misconfigured},
		{400, `[{"error":{"message":"API key not valid: sk-1"}}]`, Misconfigured},
		{307, ``, Misconfigured},
		{500, strings.Repeat("[", 1<<16), Broken}, {502, `<html>`, Broken}, {408, ``, Broken},
	} {
		if got := Classify(c.status, []byte(c.body)); got.Class != c.want || strings.Contains(got.Message, "sk-1") {
			t.Errorf("%d %.80s: want %s, got %+v", c.status, c.body, c.want, got)
		}
	}
}

func TestJudgeReply(t *testing.T) {
	for body, want := range map[string]Class{
		`{"choices":[{"error":{}}],"error":null}`:             Success,
		`{"error":{"code":429,"message":"slow down"}}`:        Throttled,
		`{"status":"failed","error":{"code":"server_error"}}`: Broken,
		`{"error":"out of memory"}`:                           Broken,
		`{"error":{"code":"invalid_prompt"}}`:                 CallersFault,
		`{"choices":[`:                                        Broken,
		`<html>Sign in to the network`:                        Broken,
		``:                                                    Broken,
	} {
		if _, got := JudgeReply([]byte(body)); got.Class != want {
			t.Errorf("%s: want %s, got %+v", body, want, got)
		}
	}
}

func TestWait(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	for headers, want := range map[string]time.Duration{
		"retry-after=7":                                 7 * time.Second,
		"retry-after=0.5":                               500 * time.Millisecond,
		"retry-after=7;retry-after-ms=250":              250 * time.Millisecond,
		"retry-after=1;retry-after-ms=0":                time.Second,
		"retry-after=Sat, 02 Jan 2027 03:04:35 GMT":     30 * time.Second,
		"retry-after=86400":                             MaxWait,
		"retry-after=1e300":                             MaxWait,
		"retry-after=-1":                                0,
		"retry-after=NaN":                               0,
		"retry-after=soon":                              0,
		"x-ratelimit-reset=1798859055":                  10 * time.Second,
		"x-ratelimit-reset=1798859047000":               2 * time.Second,
		"x-tokenlimit-reset=3;x-tokenlimit-remaining=0": 3 * time.Second,
		"x-ratelimit-reset-tokens=7.66s;x-ratelimit-remaining-tokens=0;x-ratelimit-reset-requests=2m59.56s;x-ratelimit-remaining-requests=9": 7660 * time.Millisecond,
		"x-ratelimit-reset-tokens=20;x-ratelimit-remaining-tokens=-1":                                                                        0,
		"anthropic-ratelimit-tokens-reset=2027-01-02T03:04:45Z;anthropic-ratelimit-tokens-remaining=0":                                       40 * time.Second,
	} {
		parsed := map[string]string{}
		for header := range strings.SplitSeq(headers, ";") {
			name, value, _ := strings.Cut(header, "=")
			parsed[name] = value
		}
		if got := Wait(parsed, nil, now); got != want {
			t.Errorf("%s: want %s, got %s", headers, want, got)
		}
	}
	if got := Wait(nil, []byte(`{"error":{"details":[{"retryDelay": "12s"}]}}`), now); got != 12*time.Second {
		t.Errorf("a wait in the body gave %s", got)
	}
}
