package sim

import (
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestTracesAreRead(t *testing.T) {
	got, err := ReadAzure(strings.NewReader(azureHeader + "\r\n2023-11-16 18:15:48.1805900,7,8\r\n\r\n2023-11-16 18:15:46.6805900,374,44\r\n"))
	want := []Request{{Prompt: 374, Output: 44}, {At: 1500 * time.Millisecond, Prompt: 7, Output: 8}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Azure: got %+v, %v", got, err)
	}

	got, err = ReadMooncake(strings.NewReader(`{"timestamp": 0, "input_length": 600, "output_length": 5, "hash_ids": [0, 1]}
{"timestamp": 0, "input_length": 1, "output_length": 2}
{"timestamp": 3000, "input_length": 3, "output_length": 4}`))
	want = []Request{
		{Prompt: 600, Output: 5, Blocks: []uint64{0, 1}},
		{At: 1500 * time.Millisecond, Prompt: 1, Output: 2},
		{At: 3 * time.Second, Prompt: 3, Output: 4},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Mooncake: got %+v, %v", got, err)
	}
}

func TestBadTracesNameLineAndCause(t *testing.T) {
	for _, c := range []struct {
		read       func(io.Reader) ([]Request, error)
		text, want string
	}{
		{ReadAzure, "", "no requests"},
		{ReadAzure, "a,b,c", "line 1: the header"},
		{ReadAzure, azureHeader + "\nnoon,1,1", `line 2: TIMESTAMP "noon"`},
		{ReadAzure, azureHeader + "\n2023-11-16 18:15:46,1", "line 2: it has 2 fields"},
		{ReadAzure, azureHeader + "\n\n2023-11-16 18:15:46,1,x", `line 3: GeneratedTokens "x"`},
		{ReadAzure, azureHeader + "\n2023-11-16 18:15:46,-1,1", "line 2: a count of tokens"},
		{ReadMooncake, "{", "line 1: it is not a request"},
		{ReadMooncake, `{"timestamp": 1}`, "line 1: it needs"},
	} {
		if _, err := c.read(strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestSyntheticHasItsRateAndSizes(t *testing.T) {
	requests := Synthetic{Length: 10 * time.Minute, PerSecond: 20, Prompt: 500}.Generate()
	prompts := 0
	for _, request := range requests {
		prompts += request.Prompt
	}
	expectNear(t, "requests", float64(len(requests)), 12_000, 400)
	expectNear(t, "mean prompt", ratio(prompts, len(requests)), 500, 20)
	expectNear(t, "requests in a window that wraps twice", float64(len(Window(Faster(requests, 2), time.Minute, 10*time.Minute))), 2*float64(len(requests)), 5)
}
