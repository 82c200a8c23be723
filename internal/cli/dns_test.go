package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const dnsConfig = `gateway: {region: virginia}
regions:
  frankfurt: {scope: EUROPE, gateway: {dns: {addresses: 203.0.113.10, networks: [10.1.0.0/16]}}}
  paris: {scope: EUROPE, rtt: {virginia: 80ms}, gateway: {dns: {addresses: [203.0.113.20]}}}
  virginia: {scope: US, gateway: {dns: {addresses: [198.51.100.10], networks: [10.2.0.0/16]}}}
backends: {a: {url: "http://127.0.0.1:1/v1"}}
models: {m: {targets: [{backend: a}]}}
`

func runDNS(t *testing.T, config string, args ...string) (string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tradewind.yaml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(append([]string{"dns", "-c", file}, args...))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestDNSShowsEachNamesOrder(t *testing.T) {
	got, err := runDNS(t, dnsConfig+"tenants: {acme: {scope: APAC, api_keys: [{env: UNSET_KEY}]}}", "LLM.example.com.")
	want := `Warning: tenants are bound to APAC, which gets no name, since no gateway address
    lies in it.
llm.example.com (GLOBAL)
  clients near frankfurt: frankfurt, then paris, then virginia
  other clients: virginia, then paris, then frankfurt
us.llm.example.com (US)
  all clients: virginia
europe.llm.example.com (EUROPE)
  clients near frankfurt: frankfurt, then paris
  other clients: paris, then frankfurt

Nothing was written. For that, add --out FOLDER and --nameserver NAME.
`
	if err != nil || got != want {
		t.Errorf("error %v and:\n%s", err, got)
	}
}

func TestDNSReplacesOnlyItsOwnFiles(t *testing.T) {
	folder := t.TempDir()
	zone, args := filepath.Join(folder, "zones", "example.com"), []string{"example.com", "--nameserver", "ns.example.net", "--out", folder}
	for range 2 {
		if out, err := runDNS(t, dnsConfig, args...); err != nil || !strings.Contains(out, zone) {
			t.Fatalf("error %v and:\n%s", err, out)
		}
	}
	const theirs = "www A 192.0.2.1\n"
	if err := os.WriteFile(zone, []byte(theirs), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := runDNS(t, dnsConfig, args...)
	if left, _ := os.ReadFile(zone); err == nil || string(left) != theirs {
		t.Errorf("error %v, and the zone is now:\n%s", err, left)
	}
}

func TestDNSRefusals(t *testing.T) {
	edited := func(from, to string) string { return strings.Replace(dnsConfig, from, to, 1) }
	_, rest, _ := strings.Cut(dnsConfig, "backends")
	for _, c := range []struct{ config, args, want string }{
		{dnsConfig, "https://llm.example.com", "is not a domain name"},
		{dnsConfig, "llm.example.com --nameserver ns.llm.example.com", "use a name outside it"},
		{dnsConfig, "llm.example.com --nameserver 192.0.2.1", "is not a host name"},
		{dnsConfig, "llm.example.com --out " + t.TempDir(), "add --nameserver"},
		{"backends" + rest, "llm.example.com", "no region has a gateway address"},
		{edited("198.51.100.10", "203.0.113.10"), "llm.example.com", "regions.virginia.gateway.dns.addresses[0]: 203.0.113.10 is already listed for frankfurt"},
		{edited("10.2.0.0", "10.1.2.3"), "llm.example.com", "10.1.0.0/16 is already listed for frankfurt"},
		{edited("198.51.100.10", "'198.51.100.10:443'"), "llm.example.com", "an IP address with no port"},
		{edited("198.51.100.10", "0.0.0.0"), "llm.example.com", "no client can connect"},
		{edited("10.2.0.0/16", "'2002:a00::/24'"), "llm.example.com", "write it as IPv4"},
		{edited("networks: [10.2.0.0/16]", "places: [US]"), "llm.example.com", "as in NA/US/CA"},
	} {
		if _, err := runDNS(t, c.config, strings.Fields(c.args)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}
