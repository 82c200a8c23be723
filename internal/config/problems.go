package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Problem is one mistake in a config file. It never holds a secret.
type Problem struct {
	File string `json:"file"`
	// Line and Column count from 1. They are zero when the file could not be read.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Field is a path such as models.small.targets[0].price, or empty for the file as a whole.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// String has the file:line:column form that editors and terminals turn into links.
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
	}
	if p.Field != "" {
		place += ": " + p.Field
	}
	return place + ": " + p.Message
}

// Problems is the error for a config file that cannot be used.
type Problems struct {
	// List holds every mistake, in the order of the file.
	List []Problem
	// Files holds the absolute paths of the config file and of the files it names, missing ones included,
	// since a change to any of them may be the fix.
	Files []string
}

// Error has one line for each mistake.
func (p *Problems) Error() string {
	lines := make([]string, len(p.List))
	for i, problem := range p.List {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

func newProblems(list []Problem, files []string) *Problems {
	// Field is not compared, so a mistake under an anchor is told once however often the anchor is used.
	compare := func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	}
	slices.SortStableFunc(list, compare)
	list = slices.CompactFunc(list, func(a, b Problem) bool { return compare(a, b) == 0 })
	return &Problems{List: list, Files: files}
}
