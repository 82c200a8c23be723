package sim

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const azureHeader = "TIMESTAMP,ContextTokens,GeneratedTokens"

var (
	azureColumns = strings.Split(azureHeader, ",")
	errNoHeader  = errors.New("the header must name the columns " + azureHeader)

	wordBreaks = strings.NewReplacer(" ", "", "_", "", "-", "")
	// Forms that put the day or the month first are left out, since they can't be told apart.
	timeLayouts = []string{time.DateTime, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006/01/02 15:04:05"}
	// Some tools write 3 as 3.0 or 3.00E+00, but 3.000 may mean three thousand.
	maybeThousands = regexp.MustCompile(`\.\d{3}$`)
)

// ReadAzure reads the CSV of the Azure LLM inference traces, also as a spreadsheet saves it: with columns in any
// order among others, semicolons or tabs between them, a title above and empty rows.
func ReadAzure(from io.Reader) ([]Request, error) {
	var table azureTable
	requests, err := ReadLines(from, table.parse)
	if table.titled && table.places == nil {
		return nil, fmt.Errorf("line 1: %w", errNoHeader)
	}
	return requests, err
}

type azureTable struct {
	// titled says that some line came before the header.
	titled    bool
	separator rune
	// places has the field of each of azureColumns, once the header has been found, and width counts its fields.
	places []int
	width  int
	// buffer is shared by the lines' CSV readers, each of which would otherwise allocate one.
	buffer bufio.Reader
}

func (t *azureTable) fields(line []byte) ([]string, error) {
	t.buffer.Reset(bytes.NewReader(line))
	reader := csv.NewReader(&t.buffer)
	reader.Comma, reader.LazyQuotes = t.separator, true
	fields, err := reader.Read()
	for i, field := range fields {
		fields[i] = strings.Trim(field, " \u00a0\"")
	}
	return fields, err
}

func (t *azureTable) findHeader(line []byte) {
	for _, t.separator = range ",;\t|" {
		names, _ := t.fields(line) // What is not CSV names no column.
		var places []int
		for _, column := range azureColumns {
			places = append(places, slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(wordBreaks.Replace(name), column) }))
		}
		if !slices.Contains(places, -1) {
			t.places, t.width = places, len(names)
			return
		}
	}
	t.titled = true
}

func (t *azureTable) parse(line []byte) (request Request, isRequest bool, err error) {
	if t.places == nil {
		t.findHeader(line)
		return request, false, nil
	}
	fields, err := t.fields(line)
	if err != nil || strings.Join(fields, "") == "" {
		return request, false, err
	}
	if len(fields) <= slices.Max(t.places) || len(fields) > t.width && strings.Join(fields[t.width:], "") != "" {
		return request, false, fmt.Errorf("it has %d fields, and the header has %d", len(fields), t.width)
	}
	if strings.EqualFold(fields[t.places[0]], azureColumns[0]) {
		return request, false, nil // Files that were joined repeat the header.
	}
	if request.At, err = ParseTimestamp(fields[t.places[0]]); err != nil {
		return request, false, fmt.Errorf("%s %w", azureColumns[0], err)
	}
	for i, count := range []*int{&request.Prompt, &request.Output} {
		text := fields[t.places[i+1]]
		number, err := strconv.ParseFloat(text, 64)
		var whole bool
		if *count, whole = asCount(number); err != nil || !whole || maybeThousands.MatchString(text) {
			return request, false, fmt.Errorf("%s %.40q is not a whole number; write digits alone, as in 1500", azureColumns[i+1], text)
		}
	}
	return request, true, nil
}

// ParseTimestamp returns the time since the Unix epoch. Without a zone, text is in UTC.
func ParseTimestamp(text string) (time.Duration, error) {
	spaced := strings.Replace(strings.TrimSuffix(text, " UTC"), "T", " ", 1)
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, spaced); err == nil && at.Unix() >= 0 && at.UnixMilli() <= latestMillisecond {
			return time.Duration(at.UnixNano()), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not like 2023-11-16 18:15:46.68", text)
}
