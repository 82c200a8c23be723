package config

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"time"
)

// Prices says where prices come from, besides the targets themselves.
type Prices struct {
	// File is the price file's content, which the targets' tariffs already include.
	File PriceList
	// URL is empty for none. It may hold a token.
	URL   Secret
	Every time.Duration
}

// PriceList holds tariffs by backend or deployment, and then by the backend's name for the model.
type PriceList map[string]map[string]Tariff

// NameAtBackend is what a target of the named model is listed under: the name that the backend is sent, or the pattern.
func (t Target) NameAtBackend(model string) string { return cmp.Or(t.Model, model) }

// For finds the entry of one of a model's targets.
func (l PriceList) For(model string, target Target) (tariff Tariff, listed bool) {
	tariff, listed = l[target.Server()][target.NameAtBackend(model)]
	return tariff, listed
}

// Covers counts the targets that the list has an entry for.
func (l PriceList) Covers(c *Config) (count int) {
	for name, model := range c.Models {
		for _, target := range model.Targets {
			if _, listed := l.For(name, target); listed {
				count++
			}
		}
	}
	return count
}

// ParsePriceList checks data as a price list, which messages call by name. Any error is a *Problems.
func ParsePriceList(name string, data []byte) (list PriceList, err error) {
	r := newReader(name)
	r.needs = "prices by backend and model, as in {BACKEND: {MODEL: {input: 0.15, output: 0.6}}}"
	if node := r.parseDocument(data); node != nil {
		r.top = &value{reader: r, node: node, at: node}
		priceListKind.read(r.top, (*map[string]map[string]Tariff)(&list))
	}
	if len(r.problems) > 0 {
		return nil, newProblems(r.problems, nil)
	}
	return list, nil
}

// priceListKind refuses empty parts, which are what a file that is cut short ends in.
var priceListKind = mapOf(plainNames,
	mapOf(naming{fold: asTyped, check: checkModelPattern}, tariffKind.notEmpty("write its prices, as in {input: 0.15, output: 0.6}")).
		notEmpty("list its models, as in {MODEL: {input: 0.15, output: 0.6}}"),
).notEmpty("list prices by backend and model")

var pricesKind = object("prices",
	optional("file", "A price list that is read with the config, and again when it changes.",
		convert(fileKind, readPriceFile), func(p *Prices) *PriceList { return &p.File }),
	optional("url", "The address of a price list, as text or as a secret. It overrides the file.",
		priceURLKind, func(p *Prices) *Secret { return &p.URL }),
	optional("every", "How often the URL is read.",
		durationKind.orElse(5*time.Minute), func(p *Prices) *time.Duration { return &p.Every }),
)

var priceURLKind = shortOrLong(
	scalar("a URL, or "+secretForms, ofType("string"), func(text string) (Secret, error) { return Secret(text), nil }),
	secretKind,
).then(func(v *value, address *Secret) {
	if u, err := url.Parse(string(*address)); !v.broken && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		v.failf("expected an http:// or https:// URL; name a file with prices.file")
	}
})

func readPriceFile(v *value, data []byte, into *PriceList) {
	name := v.node.Value
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(v.path), name)
	}
	list, err := ParsePriceList(name, data)
	if problems, failed := errors.AsType[*Problems](err); failed {
		v.problems = append(v.problems, problems.List...)
		v.failf("the price file has mistakes")
	}
	*into = list
}

func applyPriceFile(v *value, m *Model) {
	for i, target := range m.Targets {
		if listed, found := v.config.Prices.File.For(v.label, target); found {
			m.Targets[i].Tariff = listed.Over(target.Tariff)
		}
	}
}

// checkPriceFileUsed allows entries for other targets, since one list may serve several configs.
func checkPriceFileUsed(v *value, c *Config) {
	if written := v.field("prices").field("file"); written != nil && !v.broken && c.Prices.File.Covers(c) == 0 {
		written.failf("the file prices none of the targets; list them by backend, and then by the name that the backend is sent")
	}
}

// LoadTargets reads a config for its backends and targets alone, so that their prices can be imported while the
// config still lacks them, or its keys. Nothing else in the result can be relied on.
func LoadTargets(path string) (*Config, error) {
	data, err := readLimited(path)
	if err != nil {
		return Load(path)
	}
	r := newReader(path)
	if node := r.parseDocument(data); node != nil {
		r.readDocument(node)
	}
	if len(r.config.Backends)+len(r.config.Deployments) == 0 || len(r.config.Models) == 0 {
		return r.result()
	}
	return &r.config, nil
}
