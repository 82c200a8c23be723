package config

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// adminSection is the top-level admin key and the lines that are indented under it.
var adminSection = regexp.MustCompile(`(?m)^admin:.*(\n([ \t#].*|\r?$))*`)

// LoadAdmin reads the admin section alone, so that an operator's command needs no provider key and works while
// the rest of the file is broken. A token that can't be read is left empty, with the reason in tokenErr.
func LoadAdmin(path string) (admin Admin, tokenErr, err error) {
	data, err := readLimited(path)
	if err != nil {
		_, err = Load(path)
		return admin, nil, err
	}
	r := newReader(path)
	node := r.parseDocument(data)
	if section := adminSection.Find(data); node == nil && section != nil {
		r = newReader(path)
		node = r.parseDocument(section)
	} else if node == nil && len(data) > 0 && !bytes.Contains(data, []byte("admin")) {
		return adminKind.fresh(), nil, nil
	}
	if node == nil {
		return admin, nil, newProblems(r.problems, nil)
	}
	r.readDocument(node)

	within := func(field string) []Problem {
		return slices.DeleteFunc(slices.Clone(r.problems), func(p Problem) bool { return !strings.HasPrefix(p.Field, field) })
	}
	ofToken := within("admin.token")
	if ofSection := within("admin"); len(ofSection) > len(ofToken) {
		return admin, nil, newProblems(ofSection, nil)
	}
	if len(ofToken) > 0 {
		tokenErr = newProblems(ofToken, nil)
	}
	return r.config.Admin, tokenErr, nil
}
