package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// syntaxProblem adds advice to the library's error, and replaces the messages that quote the file.
func syntaxProblem(err error, data []byte) Problem {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Problem{Line: 1, Column: 1, Message: "not valid YAML"}
	}
	p := Problem{Line: max(failure.Mark.Line, 1), Column: max(failure.Mark.Column, 1)}
	switch {
	case failure.Stage == yaml.ReaderStage:
		before := data[:min(failure.Mark.Index, len(data))]
		p.Line, p.Column = bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
		p.Message = "this is a control character or is not UTF-8; save the file as plain UTF-8 text"
	case failure.Stage == yaml.ResolverStage:
		p.Message = "the value does not fit its !! tag; remove the tag"
	case strings.HasPrefix(failure.Message, "unknown anchor"), strings.Contains(failure.ContextMsg, "alias"):
		p.Message = `* starts a YAML alias, and no anchor above has this name; put a pattern in quotes, as in "*"`
	case strings.Contains(failure.Message, "max depth"):
		p.Message = fmt.Sprintf("values nest more than %d deep", maxDepth)
	default:
		if cause, found := findPastingSlip(data, p.Line); found {
			return cause
		}
		p.Message = "not valid YAML: " + failure.Message
		if line := failure.ContextMark.Line; line > 0 && line != p.Line {
			p.Message += fmt.Sprintf(" (%s from line %d)", failure.ContextMsg, line)
		}
		p.Message += "; check the indentation and brackets, and put quotes around text that holds [ ] { } or a colon"
	}
	return p
}

// pastingSlips are causes that are hard to see, and that the library's messages do not name.
var pastingSlips = []struct {
	// upTo matches a line as far as the character at fault.
	upTo    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^ *\t`), "YAML does not allow tabs in indentation; use spaces"},
	{regexp.MustCompile(`^[ -]*([^#:]*:)?\x{A0}`), "this is a no-break space, as copied from a web page; type a plain space"},
	{regexp.MustCompile(`^\s*//`), "// does not start a comment here; use #, or remove the line"},
	{regexp.MustCompile("^`"), "this is a Markdown code fence; remove the lines that start with ```"},
}

// findPastingSlip also looks at the line above and at the first, since YAML often notices a slip only later.
func findPastingSlip(data []byte, failedLine int) (Problem, bool) {
	number := 0
	for line := range bytes.Lines(data) {
		if number++; number > 1 && number < failedLine-1 || number > failedLine {
			continue
		}
		for _, slip := range pastingSlips {
			if match := slip.upTo.Find(line); match != nil {
				return Problem{Line: number, Column: utf8.RuneCount(match), Message: slip.message}, true
			}
		}
	}
	return Problem{}, false
}
