package sim

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	longestLine = 16 << 20
	// mostTokens is far beyond any model's context, and keeps the simulated times from overflowing.
	mostTokens  = 100_000_000
	azureHeader = "TIMESTAMP,ContextTokens,GeneratedTokens"
	// longestBatch bounds the time over which requests with one timestamp are spread.
	longestBatch = 5 * time.Second
)

// ReadLines builds a trace from the lines that parse accepts, one line at a time. Their times may have any
// origin and order: the trace is sorted, and starts at zero.
func ReadLines(from io.Reader, parse func(line []byte) (request Request, isRequest bool, err error)) ([]Request, error) {
	var requests []Request
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, longestLine)
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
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

// ReadAzure reads the CSV of the Azure LLM inference traces.
func ReadAzure(from io.Reader) ([]Request, error) {
	headed := false
	return ReadLines(from, func(line []byte) (Request, bool, error) {
		if headed {
			request, err := parseAzure(string(line))
			return request, true, err
		}
		if headed = true; string(line) != azureHeader {
			return Request{}, false, fmt.Errorf("the header must be %s", azureHeader)
		}
		return Request{}, false, nil
	})
}

func parseAzure(line string) (request Request, err error) {
	fields := strings.Split(line, ",")
	if len(fields) != 3 {
		return request, fmt.Errorf("it has %d fields, not 3", len(fields))
	}
	at, err := time.Parse(time.DateTime, strings.TrimSuffix(fields[0], "+00:00"))
	if err != nil {
		return request, fmt.Errorf("TIMESTAMP %.40q is not like 2023-11-16 18:15:46.68", fields[0])
	}
	request.At = time.Duration(at.UnixNano())
	if request.Prompt, err = strconv.Atoi(fields[1]); err != nil {
		return request, fmt.Errorf("ContextTokens %.40q is not a whole number", fields[1])
	}
	if request.Output, err = strconv.Atoi(fields[2]); err != nil {
		return request, fmt.Errorf("GeneratedTokens %.40q is not a whole number", fields[2])
	}
	return request, nil
}

// ReadMooncake reads the JSONL of the Mooncake traces. Their timestamps come in batches, so the requests of
// each are spread evenly up to the next.
func ReadMooncake(from io.Reader) ([]Request, error) {
	requests, err := ReadLines(from, func(line []byte) (Request, bool, error) {
		var fields struct {
			Timestamp *float64 `json:"timestamp"`
			Input     *int     `json:"input_length"`
			Output    *int     `json:"output_length"`
			Blocks    []uint64 `json:"hash_ids"`
		}
		if err := json.Unmarshal(line, &fields); err != nil {
			return Request{}, false, fmt.Errorf("it is not a request in JSON: %w", err)
		}
		if fields.Timestamp == nil || fields.Input == nil || fields.Output == nil {
			return Request{}, false, errors.New("it needs timestamp, input_length and output_length")
		}
		return Request{At: seconds(*fields.Timestamp / 1000), Prompt: *fields.Input, Output: *fields.Output, Blocks: fields.Blocks}, true, nil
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
