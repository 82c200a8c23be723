package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"

	"tradewind/internal/routing"
)

// Load reads and checks the config file at path. Any error is a *Problems.
func Load(path string) (*Config, error) { return newReader(path).load() }

func (r *reader) load() (*Config, error) {
	data, err := readLimited(r.path)
	if err == nil {
		return r.parse(data)
	}
	message := "cannot read the config file: " + err.Error()
	if errors.Is(err, fs.ErrNotExist) {
		message += "; create one with `tradewind init`, or name another with -c FILE"
	}
	r.report(Problem{Message: message})
	return r.result()
}

// Parse checks data as the content of the config file at path, and reads the environment variables and
// files that it names. Relative file names start from path's folder. Any error is a *Problems.
func Parse(path string, data []byte) (*Config, error) { return newReader(path).parse(data) }

func (r *reader) parse(data []byte) (*Config, error) {
	if node := r.parseDocument(data); node != nil {
		r.readDocument(node)
	}
	return r.result()
}

func (r *reader) readDocument(node *yaml.Node) {
	r.config = configKind.fresh()
	r.top = &value{reader: r, node: node, at: node}
	configKind.read(r.top, &r.config)
}

// reader is the state of one pass over one file.
type reader struct {
	path   string
	folder string
	// needs is what an empty file is told that it lacks.
	needs string
	// config is filled in the order of configKind's fields, so a section may consult those before it.
	config   Config
	top      *value
	problems []Problem
	files    map[string]fileContent

	// offline leaves keys and certificates unread.
	offline bool

	regionsDeclared bool
	keyOwners       map[Secret]string
	modelPatterns   []routing.Pattern
	servedPatterns  map[routing.Pattern]bool
	suggestionsMade int
	// unpriced holds the targets whose missing price has been reported.
	unpriced       map[*value]bool
	unpricedModels map[routing.Pattern]*value
	budgetsChecked map[budgetedAccess]bool
}

func newReader(path string) *reader {
	r := &reader{
		path:           path,
		files:          map[string]fileContent{},
		needs:          "backends and models, as in the one that `tradewind init` writes",
		unpriced:       map[*value]bool{},
		budgetsChecked: map[budgetedAccess]bool{},
		keyOwners:      map[Secret]string{},
		servedPatterns: map[routing.Pattern]bool{},
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		r.report(Problem{Message: fmt.Sprintf("cannot find the config file's folder: %v", err)})
		return r
	}
	r.folder = filepath.Dir(absolute)
	r.files[absolute] = fileContent{err: errors.New("it is the config file itself")}
	return r
}

func (r *reader) report(p Problem) {
	p.File = r.path
	r.problems = append(r.problems, p)
}

func (r *reader) result() (*Config, error) {
	files := slices.Sorted(maps.Keys(r.files))
	if len(r.problems) > 0 {
		return nil, newProblems(r.problems, files)
	}
	config := r.config // A copy, so that the caller does not keep the reader's caches alive.
	config.Files = files
	return &config, nil
}
