package study

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tradewind/internal/llm"
	"tradewind/internal/requestlog"
	"tradewind/internal/routing"
	"tradewind/internal/sim"
)

// Bounds on a run's memory and time. The routers tick through idle time too, so a stray timestamp would seem a hang.
const (
	mostRequests     = 20_000_000
	longestTrace     = 35 * 24 * time.Hour
	largestMeanCount = 1_000_000
)

// preamble is the blank lines and comments that come before what shows a trace's form.
var preamble = regexp.MustCompile(`^(\s|(#|//)[^\r\n]*[\r\n])*`)

func (s *Study) loadTrace(options Options) (err error) {
	if !(options.Load >= 0.001 && options.Load <= 10000) {
		return errors.New("--load must be from 0.001 to 10000")
	}
	var requests []sim.Request
	if options.TraceFile == "" {
		options.Synthetic.Seed, s.Trace = options.Seed, "synthetic"
		requests, err = generate(options.Synthetic)
	} else {
		requests, err = s.readFile(options.TraceFile)
	}
	if err != nil {
		return err
	}
	if days := requests[len(requests)-1].At.Hours() / options.Load / 24; days > longestTrace.Hours()/24 {
		return fmt.Errorf("%s: the requests span %.0f days, and the limit is %.0f; look for a stray timestamp, or raise --load",
			s.Trace, days, longestTrace.Hours()/24)
	}
	s.Setup.Requests = sim.Faster(requests, options.Load)
	s.Length = s.Setup.Requests[len(requests)-1].At
	return nil
}

func generate(shape sim.Synthetic) ([]sim.Request, error) {
	switch {
	case !(shape.PerSecond > 0) || shape.Length <= 0 || shape.Length > longestTrace:
		return nil, fmt.Errorf("--rps and --length must be above zero, and --length at most %.0fh", longestTrace.Hours())
	case shape.PerSecond*max(shape.Length, time.Minute).Seconds() > mostRequests:
		return nil, fmt.Errorf("--rps and --length make more than %d requests; lower one", mostRequests)
	case min(shape.Prompt, shape.Output) < 1 || max(shape.Prompt, shape.Output) > largestMeanCount:
		return nil, fmt.Errorf("--prompt-tokens and --output-tokens must be from 1 to %d", largestMeanCount)
	}
	requests := shape.Generate()
	if len(requests) == 0 {
		return nil, errors.New("--rps and --length make no request; raise one")
	}
	return requests, nil
}

func (s *Study) readFile(path string) ([]sim.Request, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the trace: %w", err)
	}
	defer file.Close()
	text := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	start, err := text.Peek(text.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("cannot read the trace: %w", err)
	}

	form, read := "Azure CSV", sim.ReadAzure
	switch start = preamble.ReplaceAll(start, nil); {
	case len(start) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case start[0] == '`':
		return nil, fmt.Errorf("%s starts with a Markdown code fence; remove the lines that start with ```", path)
	case bytes.IndexByte(start, 0) >= 0:
		return nil, fmt.Errorf("%s is not text; unpack it if it is compressed, or save it as CSV or JSON lines in UTF-8", path)
	case start[0] == '[':
		return nil, fmt.Errorf("%s is a JSON array; put one request on each line, as jq -c '.[]' does", path)
	case start[0] == '{' && gjson.GetBytes(start, requestlog.VersionField).Exists():
		form, read = "request log", s.readLog
	case start[0] == '{':
		form, read = "Mooncake JSONL", sim.ReadMooncake
	}
	requests, err := read(text)
	if err != nil {
		return nil, fmt.Errorf("%s (read as %s): %w", path, form, err)
	}
	s.Trace = fmt.Sprintf("%s (%s)", filepath.Base(path), form)
	return requests, nil
}

// decodeEntry also takes the time as the tools that a log has passed through write it.
func decodeEntry(line []byte) (requestlog.Entry, error) {
	var read struct {
		requestlog.Entry
		Written string `json:"time"`
	}
	if err := sim.DecodeLine(line, &read); err != nil {
		return read.Entry, err
	}
	if read.Written != "" {
		at, err := sim.ParseTimestamp(read.Written)
		if err != nil {
			return read.Entry, fmt.Errorf("the time %w", err)
		}
		read.Time = time.Unix(0, int64(at))
	}
	return read.Entry, read.Check()
}

// readLog keeps the attempts that were answered, since a request has at most one and only they have token counts.
func (s *Study) readLog(from io.Reader) ([]sim.Request, error) {
	kept, others := 0, map[string]bool{}
	var lineErr error
	requests, err := sim.ReadLines(from, func(line []byte) (sim.Request, bool, error) {
		var entry requestlog.Entry
		entry, lineErr = decodeEntry(line)
		if lineErr != nil || entry.Outcome != llm.Success.String() || entry.Endpoint == llm.CountTokens.String() {
			return sim.Request{}, false, lineErr
		}
		if routing.Pattern(entry.Model) != s.Model.Name || s.Setup.Tenant != "" && entry.Tenant != s.Setup.Tenant {
			others[entry.Model] = true
			return sim.Request{}, false, nil
		}
		kept++
		at := time.Duration(entry.Time.UnixNano())
		return sim.Request{At: at, Prompt: int(entry.InputTokens), Output: int(entry.OutputTokens), Plain: !entry.Streamed}, true, nil
	})
	if kept == 0 && lineErr == nil && len(others) > 0 {
		return nil, fmt.Errorf("it has no answer for model %q and the chosen tenant, if any; choose with --model among %s", s.Model.Name, listed(maps.Keys(others)))
	}
	return requests, err
}
