package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// Limits that bound the time and memory of a load. The last three count each use of an alias in full.
const (
	maxFileSize     = 16 << 20
	maxExpandedSize = 64 << 20
	maxValues       = 2_000_000
	maxDepth        = 64
)

// parseDocument returns the root of the file's one YAML document, or nil after reporting why there is none.
func (r *reader) parseDocument(data []byte) *yaml.Node {
	if len(data) > maxFileSize {
		r.report(Problem{Line: 1, Column: 1, Message: "cannot read the config file: " + errTooLarge.Error()})
		return nil
	}
	root, second, err := firstDocuments(data)
	switch {
	case err != nil:
		r.report(syntaxProblem(err, data))
	case root == nil:
		r.report(Problem{Line: 1, Column: 1, Message: "the file is empty; it needs " + r.needs})
	case second != nil:
		r.reportAt(second, "a second YAML document starts here; remove the --- above it and join the two")
	default:
		if at, excess := new(expansion).measure(root, 0); at != nil {
			r.reportAt(at, excess)
			return nil
		}
		return root
	}
	return nil
}

func (r *reader) reportAt(node *yaml.Node, message string) {
	r.report(Problem{Line: node.Line, Column: node.Column, Message: message})
}

// firstDocuments skips empty documents, which a stray --- leaves at either end of a file.
func firstDocuments(data []byte) (first, second *yaml.Node, err error) {
	loader, err := yaml.NewLoader(bytes.NewReader(data), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	if err != nil {
		return nil, nil, err
	}
	for {
		var document yaml.Node
		switch err := loader.Load(&document); {
		case errors.Is(err, io.EOF):
			return first, nil, nil
		case err != nil:
			return nil, nil, err
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case first != nil:
			return first, document.Content[0], nil
		default:
			first = document.Content[0]
		}
	}
}

// expansion adds up a document as it would be with every alias written out.
type expansion struct{ values, size int }

// measure returns the node at which a limit is passed, if any. It stops there, so it is itself bounded.
func (e *expansion) measure(node *yaml.Node, depth int) (at *yaml.Node, excess string) {
	if node.Kind == yaml.AliasNode {
		if at, excess = e.measure(node.Alias, depth); at != nil {
			return node, excess
		}
		return nil, ""
	}
	e.values++
	e.size += len(node.Value)
	switch {
	case depth > maxDepth:
		return node, fmt.Sprintf("values nest more than %d deep; look for an alias inside its own anchor", maxDepth)
	case e.values > maxValues || e.size > maxExpandedSize:
		return node, fmt.Sprintf("with its aliases written out, the file passes the limit of %d values or %d MiB", maxValues, maxExpandedSize>>20)
	}
	for _, child := range node.Content {
		if at, excess = e.measure(child, depth+1); at != nil {
			return at, excess
		}
	}
	return nil, ""
}
