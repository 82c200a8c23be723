package demo

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"text/template"

	"tradewind/internal/trust"
)

const priceFile = "prices.yaml"

//go:embed tradewind.yaml.tmpl
var configTemplate string

func (w *world) configFile() string { return filepath.Join(w.folder, "tradewind.yaml") }

func (w *world) writeConfig(listen, admin string) (err error) {
	if admin, err = chooseAddress(admin, "127.0.0.1:9090"); err != nil {
		return fmt.Errorf("--admin: %w", err)
	}
	if listen, err = chooseAddress(listen, "127.0.0.1:8080"); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	var text bytes.Buffer
	err = template.Must(template.New("").Parse(configTemplate)).Execute(&text, map[string]any{
		"Listen": listen, "Admin": admin, "Clouds": w.Clouds, "Pools": w.Pools,
		"PriceFile": priceFile, "CloudModel": cloudModel, "PlacedModel": placedModel,
	})
	if err != nil {
		return err
	}
	if err := w.writePrices(); err != nil {
		return err
	}
	return os.WriteFile(w.configFile(), text.Bytes(), 0o600)
}

// writePrices leaves the config alone, since the user may have edited it.
func (w *world) writePrices() error {
	var list []byte
	for _, c := range w.Clouds {
		factor := 1.0
		if w.isOn(c.Name, repriceCloud) {
			factor = priceRise
		}
		list = fmt.Appendf(list, "%s: {%s: {input: %g, output: %g}}\n", c.Name, cloudModel, factor*c.InputPrice, factor*c.OutputPrice)
	}
	return os.WriteFile(filepath.Join(w.folder, priceFile), list, 0o600)
}

// chooseAddress vets the address that was given. Without one it takes the usual, or a free port if that is taken.
func chooseAddress(given, usual string) (string, error) {
	wanted := cmp.Or(given, usual)
	if !trust.IsLoopback(wanted) {
		return "", fmt.Errorf("%q is not a loopback address and port, such as %s; the demo has no keys to keep others out", given, usual)
	}
	listener, err := net.Listen("tcp", wanted)
	if err != nil && given == "" {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
