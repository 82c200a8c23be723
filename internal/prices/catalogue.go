package prices

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"tradewind/internal/config"
)

// Catalogue is the part of models.dev that bears on prices, by provider id.
type Catalogue map[string]*provider

type provider struct {
	// API is the provider's base URL. Many have none.
	API    string           `json:"api" toml:"api"`
	Models map[string]entry `json:"models" toml:"-"`
}

// entry has USD per million tokens. Zero and absent both mean unknown.
type entry struct {
	Cost struct {
		Input      float64 `json:"input" toml:"input"`
		Output     float64 `json:"output" toml:"output"`
		CacheRead  float64 `json:"cache_read" toml:"cache_read"`
		CacheWrite float64 `json:"cache_write" toml:"cache_write"`
	} `json:"cost" toml:"cost"`
}

// ReadCatalogue reads api.json from a file or a URL, or the TOML files in a clone of the catalogue's repository.
func ReadCatalogue(ctx context.Context, source string, settings config.Egress) (Catalogue, error) {
	read := func() ([]byte, error) { return readFile(source) }
	if strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://") {
		read = func() ([]byte, error) { return fetch(ctx, source, settings) }
	} else if info, err := os.Stat(source); err == nil && info.IsDir() {
		return readClone(source)
	}
	content, err := read()
	if err != nil {
		return nil, fmt.Errorf("the catalogue can't be read: %w", err)
	}
	var catalogue Catalogue
	if err := json.Unmarshal(content, &catalogue); err != nil {
		return nil, fmt.Errorf("the catalogue is not models.dev's api.json: %w", err)
	}
	return catalogue, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file)
}

// readClone reads providers/ID/provider.toml and providers/ID/models/MODEL.toml, where MODEL may hold slashes.
func readClone(folder string) (Catalogue, error) {
	root, catalogue := filepath.Join(folder, "providers"), Catalogue{}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, file fs.DirEntry, err error) error {
		name, isTOML := strings.CutSuffix(path, ".toml")
		if err != nil || !isTOML || file.IsDir() {
			return err
		}
		id, name, _ := strings.Cut(name, "/")
		if catalogue[id] == nil {
			catalogue[id] = &provider{Models: map[string]entry{}}
		}
		if model, isModel := strings.CutPrefix(name, "models/"); isModel {
			var e entry
			err = readTOML(filepath.Join(root, path), &e)
			catalogue[id].Models[model] = e
		} else if name == "provider" {
			err = readTOML(filepath.Join(root, path), catalogue[id])
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) && len(catalogue) == 0 {
		return nil, fmt.Errorf("%s has no providers folder; name a clone of models.dev, or its api.json", folder)
	}
	return catalogue, err
}

func readTOML(path string, into any) error {
	content, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // A link to a model that is gone has no price.
	} else if err != nil {
		return err
	}
	if err := toml.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
