package envoy

import (
	_ "embed"
	"fmt"
	"net"
	"strconv"
	"strings"
	"text/template"

	"tradewind/internal/llm"
	"tradewind/internal/trust"
	"tradewind/internal/wire"
)

//go:embed bootstrap.yaml.tmpl
var bootstrapTemplate string

var templateFunctions = template.FuncMap{
	"quote":   func(text string) string { return string(llm.Quote(text)) },
	"address": flowAddress,
}

var templates = template.Must(template.New("").Funcs(templateFunctions).Parse(bootstrapTemplate))

// DefaultMaxHeap is the heap size, in bytes, near which Envoy refuses new requests.
const DefaultMaxHeap = 2 << 30

// Bootstrap says how an Envoy finds the xds server. It holds no secret: Envoy reads the token from its environment.
type Bootstrap struct {
	// XDS and Admin are host:port or unix:/path. XDS may list several, with commas between.
	// Without Admin, Envoy has no admin endpoint.
	XDS, Admin string
	// Region is empty for the config's default.
	Region string
	// TLS names the files for mutual TLS, as Envoy sees them. Its token is not used.
	TLS     trust.Credentials
	MaxHeap uint64
}

// Whole is the config of an Envoy that does nothing else.
func (b Bootstrap) Whole() (string, error) { return b.render("whole") }

// DropIn is what an Envoy that already runs from a static file must gain.
func (b Bootstrap) DropIn() (string, error) { return b.render("drop-in") }

func (b Bootstrap) render(form string) (string, error) {
	if err := b.TLS.Validate(); err != nil {
		return "", err
	}
	if b.Admin != "" && !strings.HasPrefix(b.Admin, "unix:") && !trust.IsLoopback(b.Admin) {
		return "", fmt.Errorf("the Envoy admin address %s must be on loopback, because it has no authentication", b.Admin)
	}
	servers, byDNS, err := xdsServers(b.XDS)
	if err != nil {
		return "", err
	}
	edge := form == "drop-in"
	var text strings.Builder
	err = templates.ExecuteTemplate(&text, form, map[string]any{
		"B": b, "Edge": edge, "Servers": servers, "ByDNS": byDNS,
		"Authorization": wire.EnvoyAuthorization, "Metadata": b.metadata(edge), "Front": wire.FrontListener,
		"Identity": wire.IdentitySecret, "PeerCA": wire.PeerCASecret, "PathRegex": gatewayPathRegex(),
	})
	return text.String(), err
}

// xdsServer is one address of xds. Host is the name that its certificate must have.
type xdsServer struct {
	Address, Host string
	IsIP          bool
}

func xdsServers(list string) (servers []xdsServer, byDNS bool, err error) {
	addresses, err := wire.SplitAddresses(list)
	anySocket := false
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		isIP := net.ParseIP(host) != nil
		if strings.HasPrefix(address, "unix:") {
			host, anySocket = "localhost", true
		} else if !isIP {
			byDNS = true
		}
		if _, err := flowAddress(address); err != nil {
			return nil, false, err
		}
		servers = append(servers, xdsServer{address, host, isIP})
	}
	if anySocket && byDNS {
		err = fmt.Errorf("%q has both a socket and a DNS name, which Envoy can't keep in one cluster", list)
	}
	return servers, byDNS, err
}

// metadata is what the Envoy says about itself to the xds server, as the items of a YAML list.
func (b Bootstrap) metadata(edge bool) string {
	var items []string
	add := func(key, value string) {
		items = append(items, fmt.Sprintf("{key: %s, value: %s}", key, llm.Quote(value)))
	}
	if edge {
		add(wire.EdgeMetadata, "yes")
	}
	if b.Region != "" {
		add(wire.RegionMetadata, b.Region)
	}
	return strings.Join(items, ", ")
}

func flowAddress(address string) (string, error) {
	if path, isSocket := strings.CutPrefix(address, "unix:"); isSocket {
		return fmt.Sprintf("{pipe: {path: %s}}", llm.Quote(path)), nil
	}
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || host == "" {
		return "", fmt.Errorf("the address %q is neither host:port nor unix:/path", address)
	}
	return fmt.Sprintf("{socket_address: {address: %s, port_value: %d}}", llm.Quote(host), port), nil
}
