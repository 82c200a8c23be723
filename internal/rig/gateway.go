package rig

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"tradewind/envoy"
	"tradewind/internal/testbed"
)

// Options describe a gateway. Only Config is needed.
type Options struct {
	// Config is YAML. The rig adds gateway.listen, gateway.extproc, admin.listen and redis where it has none.
	Config string
	// Files are written beside the config, by name.
	Files map[string]string
	// Env is added to every process's environment.
	Env []string
	// Extprocs is 1 unless set.
	Extprocs int
	// ExtprocArgs are added to each extproc's command line.
	ExtprocArgs []string
	Redis       *testbed.Redis
	// RedisURL stands in for Redis where that is not a single server.
	RedisURL string
	// EnvoyLogLevel is Envoy's default unless set.
	EnvoyLogLevel string
}

// Gateway is xds, extprocs and Envoy, each a process of its own.
type Gateway struct {
	Client
	// Address is where Envoy listens, and Admin and XDSAddress are xds's.
	Address, Admin, XDSAddress string
	// Folder holds tradewind.yaml and Options.Files.
	Folder   string
	XDS      *Process
	Extprocs []*Extproc
	Envoy    *Envoy

	options Options
}

// Extproc is one replica.
type Extproc struct {
	*Process
	Address, Admin string
}

// Start returns a gateway that is ready for requests.
func Start(t testing.TB, options Options) *Gateway {
	t.Helper()
	g := StartWithoutEnvoy(t, options)
	g.Envoy = g.StartEnvoy()
	return g
}

// StartWithoutEnvoy is for a test that brings an Envoy of its own.
func StartWithoutEnvoy(t testing.TB, options Options) *Gateway {
	t.Helper()
	if options.Redis != nil {
		options.RedisURL = options.Redis.URL()
	}
	g := &Gateway{
		Address: testbed.FreeAddr(t), Admin: testbed.FreeAddr(t), XDSAddress: testbed.FreeAddr(t), Folder: t.TempDir(), options: options,
	}
	g.Client = NewClient(t, "http://"+g.Address)
	for range cmp.Or(options.Extprocs, 1) {
		g.Extprocs = append(g.Extprocs, &Extproc{Address: testbed.FreeAddr(t), Admin: testbed.FreeAddr(t)})
	}
	for name, content := range options.Files {
		g.WriteFile(name, content)
	}
	g.WriteConfig(options.Config)

	g.XDS = Command(t, options.Env, "xds", "-c", filepath.Join(g.Folder, "tradewind.yaml"), "--listen", g.XDSAddress)
	Eventually(t, "xds has started", func() bool {
		select {
		case <-g.XDS.ended:
			t.Fatal("xds ended")
		default:
		}
		return strings.Contains(g.XDS.Output.String(), "xds is serving")
	})
	for _, e := range g.Extprocs {
		args := []string{"extproc", "--listen", e.Address, "--admin", e.Admin, "--xds", g.XDSAddress}
		if options.RedisURL != "" {
			args = append(args, "--redis", options.RedisURL)
		}
		e.Process = Command(t, options.Env, append(args, options.ExtprocArgs...)...)
	}
	for _, e := range g.Extprocs {
		Eventually(t, "the extproc is healthy", func() bool { return Fetch("http://"+e.Admin+"/healthz") != "" })
	}
	return g
}

// StartEnvoy starts an Envoy from the whole bootstrap, and waits until it is ready.
func (g *Gateway) StartEnvoy() *Envoy {
	g.t.Helper()
	admin := testbed.FreeAddr(g.t)
	bootstrap, err := envoy.Bootstrap{XDS: g.XDSAddress, Admin: admin, MaxHeap: envoy.DefaultMaxHeap}.Whole()
	if err != nil {
		g.t.Fatal(err)
	}
	e := StartEnvoy(g.t, bootstrap, admin, EnvoyOptions{Env: g.options.Env, LogLevel: g.options.EnvoyLogLevel})
	e.AwaitReady()
	e.AwaitExtprocs(len(g.Extprocs))
	return e
}

// WriteFile replaces a file beside the config.
func (g *Gateway) WriteFile(name, content string) {
	g.t.Helper()
	WriteFile(g.t, filepath.Join(g.Folder, name), content)
}

// WriteConfig replaces the config file, with the rig's addresses added, and does not wait for it to apply.
func (g *Gateway) WriteConfig(text string) {
	g.t.Helper()
	var config map[string]any
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		g.t.Fatalf("%v in:\n%s", err, text)
	}
	var extprocs []string
	for _, e := range g.Extprocs {
		extprocs = append(extprocs, e.Address)
	}
	for section, defaults := range map[string]map[string]any{
		"gateway": {"listen": g.Address, "extproc": extprocs},
		"admin":   {"listen": g.Admin},
	} {
		given, _ := config[section].(map[string]any)
		maps.Copy(defaults, given)
		config[section] = defaults
	}
	if g.options.RedisURL != "" && config["redis"] == nil {
		config["redis"] = g.options.RedisURL
	}
	merged, err := yaml.Marshal(config)
	if err != nil {
		g.t.Fatal(err)
	}
	g.WriteFile("tradewind.yaml", string(merged))
}

// Reconfigure replaces the config file with a different one, and waits until xds has rolled it out.
func (g *Gateway) Reconfigure(text string) {
	g.t.Helper()
	applied := func() int { return strings.Count(g.XDS.Output.String(), "config applied") }
	before := applied()
	records := make([]float64, len(g.Extprocs))
	for i, e := range g.Extprocs {
		records[i] = e.Metric("tradewind_records_total")
	}
	g.WriteConfig(text)
	Eventually(g.t, "the config is applied", func() bool { return applied() > before })
	for i, e := range g.Extprocs {
		if records[i] > 0 {
			Eventually(g.t, "the extproc has the new record", func() bool { return e.Metric("tradewind_records_total") > records[i] })
		}
	}
}

// KillExtprocs leaves Envoy to route by its fallback.
func (g *Gateway) KillExtprocs() {
	g.t.Helper()
	for _, e := range g.Extprocs {
		e.Kill()
	}
	g.Envoy.AwaitExtprocs(0)
}

// Metric sums a metric over the replicas that are running. See the function Metric for labels.
func (g *Gateway) Metric(name string, labels ...string) (sum float64) {
	for _, e := range g.Extprocs {
		sum += e.Metric(name, labels...)
	}
	return sum
}

// Metric reads one replica's metric.
func (e *Extproc) Metric(name string, labels ...string) float64 {
	return Metric(e.Admin, name, labels...)
}
