package sim

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	longestLine = 16 << 20
	// mostTokens is far beyond any model's context, and keeps the simulated times from overflowing.
	mostTokens = 100_000_000
	// longestBatch bounds the time over which requests with one timestamp are spread.
	longestBatch = 5 * time.Second
	// latestMillisecond is over a century, and keeps the time between two timestamps from overflowing.
	latestMillisecond = 4e12
)

// ReadLines builds a trace from the lines that parse accepts, one line at a time. Their times may have any
// origin and order: the trace is sorted, and starts at zero.
func ReadLines(from io.Reader, parse func(line []byte) (request Request, isRequest bool, err error)) ([]Request, error) {
	var requests []Request
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, longestLine)
	lines.Split(scanAnyLines)
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		switch request, isRequest, err := parse(line); {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", number, err)
		case min(request.Prompt, request.Output) < 0 || max(request.Prompt, request.Output) > mostTokens:
			return nil, fmt.Errorf("line %d: a count of tokens must be between 0 and %d", number, mostTokens)
		case isRequest:
			requests = append(requests, request)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number, err)
	}
	if len(requests) == 0 {
		return nil, errors.New("it holds no requests")
	}
	slices.SortStableFunc(requests, byArrival)
	origin := requests[0].At
	for i := range requests {
		requests[i].At -= origin
	}
	return requests, nil
}

// scanAnyLines also ends a line at a carriage return alone, as Excel's CSV for Macintosh does.
func scanAnyLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// asCount accepts the 3.0 that data frames write for 3. A count that is out of range stays so, for ReadLines to refuse.
func asCount(n float64) (count int, whole bool) {
	return int(min(max(n, -1), mostTokens+1)), n == math.Trunc(n)
}

// DecodeLine reads one line of JSON into a struct, and words its errors for the author of the trace.
func DecodeLine(line []byte, into any) error {
	err := json.Unmarshal(line, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		if strings.HasPrefix(wrong.Value, "number ") {
			return fmt.Errorf("%s is the %.40s; write a whole number, with digits alone", wrong.Field, wrong.Value)
		}
		return fmt.Errorf("%s can't be a JSON %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("it is not a request in JSON, which takes one object on each line: %w", err)
	}
	return nil
}

// ReadMooncake reads the JSONL of the Mooncake traces. Their timestamps come in batches, so the requests of
// each are spread evenly up to the next.
func ReadMooncake(from io.Reader) ([]Request, error) {
	requests, err := ReadLines(from, func(line []byte) (Request, bool, error) {
		var fields struct {
			Timestamp *float64 `json:"timestamp"`
			Input     *float64 `json:"input_length"`
			Output    *float64 `json:"output_length"`
			Blocks    []uint64 `json:"hash_ids"`
		}
		if err := DecodeLine(line, &fields); err != nil {
			return Request{}, false, err
		}
		if fields.Timestamp == nil || fields.Input == nil || fields.Output == nil {
			return Request{}, false, errors.New("it needs timestamp, input_length and output_length")
		}
		if math.Abs(*fields.Timestamp) > latestMillisecond {
			return Request{}, false, fmt.Errorf("timestamp %g is not a time in milliseconds", *fields.Timestamp)
		}
		prompt, wholePrompt := asCount(*fields.Input)
		output, wholeOutput := asCount(*fields.Output)
		if !wholePrompt || !wholeOutput {
			return Request{}, false, errors.New("input_length and output_length must be whole numbers")
		}
		return Request{At: seconds(*fields.Timestamp / 1000), Prompt: prompt, Output: output, Blocks: fields.Blocks}, true, nil
	})
	var width time.Duration
	for rest := requests; len(rest) > 0; {
		size := slices.IndexFunc(rest, func(r Request) bool { return r.At != rest[0].At })
		if size < 0 {
			size = len(rest)
		} else {
			width = min(rest[size].At-rest[0].At, longestBatch)
		}
		for i := range size {
			rest[i].At += width * time.Duration(i) / time.Duration(size)
		}
		rest = rest[size:]
	}
	return requests, err
}
