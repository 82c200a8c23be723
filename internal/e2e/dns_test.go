//go:build components

package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"tradewind/internal/geodns"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

const (
	anyName    = "llm.example.com"
	europeName = "europe." + anyName

	frankfurtIP, frankfurtSpareIP, parisIP, virginiaIP = "127.0.0.2", "127.0.0.5", "127.0.0.3", "127.0.0.4"
)

// gdnsd is a real one, on loopback, that serves what `tradewind dns` wrote.
type gdnsd struct {
	t               *testing.T
	address, folder string
}

func startGdnsd(t *testing.T, regions string, flags ...string) gdnsd {
	t.Helper()
	folder := shortTempDir(t)
	file := filepath.Join(folder, "tradewind.yaml")
	rig.WriteFile(t, file, regions+"backends: {a: {url: 'http://127.0.0.1:1/v1', api_key: {env: NOT_ON_THE_DNS_SERVER}}}\nmodels: {m: {targets: [{backend: a}]}}")
	command := rig.Command(t, nil, append([]string{"dns", anyName, "-c", file, "--nameserver", "ns1.example.com,ns2.example.com", "--out", folder}, flags...)...)
	if code := command.Wait(); code != 0 {
		t.Fatalf("tradewind dns exited with %d", code)
	}

	// FreeAddr holds the UDP port of that number on 127.0.0.1.
	_, port, _ := net.SplitHostPort(testbed.FreeAddr(t))
	server := gdnsd{t, "127.0.0.9:" + port, folder}
	rig.WriteFile(t, filepath.Join(folder, "config"), fmt.Sprintf(
		"options => { listen => %s, run_dir => %s/run, state_dir => %[2]s/state, udp_threads => 1, tcp_threads => 1 }\n%s\n",
		server.address, folder, geodns.IncludeLine))
	var output rig.Output
	process := exec.CommandContext(t.Context(), "gdnsd", "-S", "-c", folder, "start")
	process.Stdout, process.Stderr = &output, &output
	if err := process.Start(); err != nil {
		t.Fatalf("%v\n`scripts/with-tools gdnsd` fetches it.", err)
	}
	t.Cleanup(func() {
		_ = process.Wait() // The context has killed it.
		if t.Failed() {
			t.Logf("gdnsd printed:\n%s", output.String())
		}
	})
	rig.Eventually(t, "gdnsd serves", func() bool {
		if strings.Contains(output.String(), "fatal:") {
			t.FailNow()
		}
		return strings.Contains(output.String(), "DNS listeners started")
	})
	return server
}

// lookUp asks as a resolver does on a client's behalf, and returns the addresses or the error's name.
func (s gdnsd) lookUp(name string, kind uint16, client string) string {
	address := netip.MustParseAddr(client)
	subnet := &dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: 24, Address: address.AsSlice()}
	if address.Is6() {
		subnet.Family, subnet.SourceNetmask = 2, 56
	}
	question := new(dns.Msg).SetQuestion(name+".", kind).SetEdns0(1232, false)
	question.IsEdns0().Option = []dns.EDNS0{subnet}
	reply, err := dns.ExchangeContext(s.t.Context(), question, s.address)
	if err != nil {
		return err.Error()
	} else if reply.Rcode != dns.RcodeSuccess {
		return dns.RcodeToString[reply.Rcode]
	}
	var addresses []string
	for _, record := range reply.Answer {
		addresses = append(addresses, dns.Field(record, 1))
	}
	slices.Sort(addresses)
	return strings.Join(addresses, " ")
}

func (s gdnsd) await(name, client, want string) {
	s.t.Helper()
	rig.Eventually(s.t, fmt.Sprintf("%s is %s for %s", name, want, client), func() bool { return s.lookUp(name, dns.TypeA, client) == want })
}

func TestComponentDNSLeadsToTheNearestHealthyGatewayInScope(t *testing.T) {
	t.Parallel()
	const german, french, american, japanese, stranger = "10.1.0.0", "2001:db8:2::", "10.3.0.0", "10.4.0.0", "10.9.0.0"
	backend, pair := rig.StartMock(t, mock.Options{}), rig.NewAuthority(t).Issue(europeName)
	port, parisPort := portOf(testbed.FreeAddr(t)), portOf(testbed.FreeAddr(t))
	frankfurt := startRun(t, frankfurtIP+":"+port, testbed.FreeAddr(t), backend)
	virginia := startRun(t, virginiaIP+":"+port, testbed.FreeAddr(t), backend)
	paris := rig.Start(t, rig.Options{
		Files:  map[string]string{"cert.pem": pair.Cert, "key.pem": pair.Key},
		Config: inOrder("", backend) + fmt.Sprintf("gateway: {listen: '%s:%s', tls: {cert_file: cert.pem, key_file: key.pem}}", parisIP, parisPort),
	})
	frankfurt.AwaitOutput(runIsServing)
	virginia.AwaitOutput(runIsServing)
	server := startGdnsd(t, fmt.Sprintf(`gateway: {listen: "127.0.0.1:%s", region: virginia}
regions:
  frankfurt: {scope: EUROPE, gateway: {dns: {addresses: [%s, %s], networks: [10.1.0.0/16]}}}
  paris: {scope: EUROPE, rtt: {virginia: 80ms}, gateway: {dns: {addresses: [%s], port: %s, networks: ["2001:db8:2::/48"]}}}
  virginia: {scope: US, gateway: {dns: {addresses: [%s], networks: [10.3.0.0/16]}}}
  tokyo: {scope: APAC, rtt: {frankfurt: 100ms}, gateway: {dns: {networks: [10.4.0.0/16]}}}
`, port, frankfurtIP, frankfurtSpareIP, parisIP, parisPort, virginiaIP))

	// Nothing listens on Frankfurt's spare address.
	for client, want := range map[string]string{german: frankfurtIP, french: parisIP, american: virginiaIP, japanese: frankfurtIP, stranger: virginiaIP} {
		server.await(anyName, client, want)
	}
	server.await(europeName, american, parisIP)
	server.await("us."+anyName, german, virginiaIP)
	server.await("apac."+anyName, japanese, "NXDOMAIN")

	frankfurt.Stop()
	server.await(anyName, german, parisIP)
	server.await(europeName, german, parisIP)

	tellEnvoy(t, paris.Envoy, "/healthcheck/fail")
	server.await(anyName, german, virginiaIP)
	for _, client := range []string{german, french, american, japanese, stranger} {
		if got := server.lookUp(europeName, dns.TypeA, client); got != parisIP && got != frankfurtIP+" "+frankfurtSpareIP {
			t.Errorf("with Europe down, %s is %q for %s", europeName, got, client)
		}
	}

	frankfurt.Start()
	server.await(anyName, french, frankfurtIP)

	// This is how the docs say to empty a gateway before stopping it.
	rig.WriteFile(t, filepath.Join(server.folder, "state", "admin_state"), frankfurtIP+"/* => DOWN\n")
	server.await(anyName, german, virginiaIP)
}

// No gateway runs here, and gdnsd then answers with the first choice.
func TestComponentDNSFindsClientsInAGeoIPDatabase(t *testing.T) {
	t.Parallel()
	database := filepath.Join(t.TempDir(), `the "city" file.mmdb`)
	places := []string{"EU/DE/HE", "NA/US/VA", "NA/US/WA", "NA/CA/QC", "AS/JP/13", "SA/BR/SP", "AF/EG/C", "AN/AQ/X"}
	if err := os.WriteFile(database, geoIPDatabase(places), 0o600); err != nil {
		t.Fatal(err)
	}
	server := startGdnsd(t, fmt.Sprintf(`gateway: {listen: %q, region: virginia}
regions:
  frankfurt: {scope: EUROPE, gateway: {dns: {addresses: [127.0.0.2, "::1"], networks: [32.1.0.0/16]}}}
  oregon: {scope: US, gateway: {dns: {addresses: [127.0.0.3], places: [na/us/wa, AS]}}}
  virginia: {scope: US, gateway: {dns: {addresses: [127.0.0.4]}}}
  montreal: {scope: CANADA, gateway: {dns: {addresses: [127.0.0.5]}}}
`, testbed.FreeAddr(t)), "--geoip", database)

	for i, want := range []int{2, 4, 3, 5, 3, 4, 2, 4} {
		if got := server.lookUp(anyName, dns.TypeA, fmt.Sprintf("%d.9.0.0", 32*i)); got != fmt.Sprint("127.0.0.", want) {
			t.Errorf("a client in %s is sent to %s, not 127.0.0.%d", places[i], got, want)
		}
	}
	if got := server.lookUp(anyName, dns.TypeAAAA, "32.1.0.0"); got != "::1" {
		t.Errorf("a listed network within Virginia is sent to %q, not to Frankfurt's IPv6 address", got)
	}
}

// geoIPDatabase is a MaxMind DB file in which each eighth of the IPv4 addresses lies in one continent/country/state.
func geoIPDatabase(places []string) []byte {
	const nodes, separator = 7, 16
	text := func(s string) string { return string([]byte{0x40 | byte(len(s))}) + s }
	number := func(kind, value byte) string { return string([]byte{kind<<5 | 1, value}) }
	object := func(pairs ...string) string {
		encoded := string([]byte{0xe0 | byte(len(pairs)/2)})
		for pair := range slices.Chunk(pairs, 2) {
			encoded += text(pair[0]) + pair[1]
		}
		return encoded
	}
	const listOfOne, wideNumber = "\x01\x04", "\x01\x02"

	var tree []byte
	record := func(value int) { tree = append(tree, 0, byte(value>>8), byte(value)) }
	for node := 1; node < nodes; node++ {
		record(node)
	}
	data := text("gdnsd takes offset 0 for none")
	for _, place := range places {
		record(nodes + separator + len(data))
		codes := strings.Split(place, "/")
		data += object("continent", object("code", text(codes[0])), "country", object("iso_code", text(codes[1])),
			"subdivisions", listOfOne+object("iso_code", text(codes[2])))
	}
	return slices.Concat(tree, make([]byte, separator), []byte(data+"\xab\xcd\xefMaxMind.com"+object(
		"node_count", number(6, nodes), "record_size", number(5, 24), "ip_version", number(5, 4), "database_type", text("Test-City"),
		"languages", listOfOne+text("en"), "binary_format_major_version", number(5, 2), "binary_format_minor_version", number(5, 0),
		"build_epoch", wideNumber+"\x01", "description", object("en", text("Test")))))
}
