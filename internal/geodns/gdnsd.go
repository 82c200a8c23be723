package geodns

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tradewind/internal/wire"
)

// IncludeLine is all that a gdnsd config with no service_types and no plugins of its own needs.
const IncludeLine = "$include{tradewind/config}"

const (
	signature = "Written by tradewind dns."

	// A gateway is dropped after two failed checks, and comes back after three good ones.
	monitor = "interval => 3, timeout => 2, down_thresh => 2, ok_thresh => 3, up_thresh => 3"
	// recordTTL is in seconds. gdnsd would shorten a single figure while something is down.
	recordTTL = "10/10"
)

// Files are keyed by their paths within gdnsd's config folder.
func (z *Zone) Files() map[string]string {
	files := map[string]string{
		"tradewind/config": "service_types => { $include{service_types} }\n" +
			"plugins => { geoip => { maps => { $include{maps} }, resources => { $include{resources} } } }\n",
		"tradewind/service_types": z.serviceTypes(), "tradewind/maps": z.maps(), "tradewind/resources": z.resources(),
	}
	for path, text := range files {
		files[path] = "# " + signature + " Edits will be lost.\n" + text
	}
	files["zones/"+z.Domain] = "; " + signature + " Edits will be lost.\n" + z.records()
	return files
}

// Write puts Files under folder, each in one step, and returns their paths. It replaces only files of its own.
func (z *Zone) Write(folder string) (paths []string, err error) {
	if len(z.Nameservers) == 0 {
		return nil, errors.New("a zone needs the names of its DNS servers; add --nameserver ns1.example.com")
	}
	files := z.Files()
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		path := filepath.Join(folder, name)
		old, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if firstLine, _, _ := strings.Cut(string(old), "\n"); err == nil && !strings.Contains(firstLine, signature) {
			return nil, fmt.Errorf("%s is not from tradewind dns, so nothing was written; give the gateways a domain of their own, or move the file", path)
		}
		paths = append(paths, path)
	}
	for i, path := range paths {
		if err := replace(path, files[names[i]]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func replace(path, text string) error {
	folder, name := filepath.Split(path)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	// gdnsd takes any file under zones for a zone, unless its name starts with a dot.
	draft := filepath.Join(folder, "."+name+".new")
	if err := os.WriteFile(draft, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func serviceType(port int) string { return fmt.Sprint("tradewind_ready_", port) }

func (n Name) resource() string { return "tradewind_" + strings.ToLower(string(n.Scope)) }

func (z *Zone) serviceTypes() string {
	var text strings.Builder
	written := map[int]bool{}
	for _, gateway := range z.Gateways {
		if !written[gateway.Port] {
			written[gateway.Port] = true
			// Without a vhost, gdnsd speaks HTTP/1.0, which Envoy refuses.
			fmt.Fprintf(&text, "%s => {\n  plugin => http_status, port => %d, vhost => %s, url_path => %s,\n  %s\n}\n",
				serviceType(gateway.Port), gateway.Port, z.Domain, wire.ReadyPath, monitor)
		}
	}
	return text.String()
}

func (z *Zone) resources() string {
	var text strings.Builder
	for _, name := range z.Names {
		// gdnsd would give up on a region, and hand out its dead addresses too, once half of them are down.
		fmt.Fprintf(&text, "%s => {\n  map => %[1]s\n  up_thresh => 0.0001\n  dcmap => {\n", name.resource())
		for _, gateway := range z.Gateways {
			if !slices.Contains(name.Default, gateway.Region) {
				continue
			}
			fmt.Fprintf(&text, "    %s => { service_types => %s", gateway.Region, serviceType(gateway.Port))
			for i, family := range []func(netip.Addr) bool{netip.Addr.Is6, netip.Addr.Is4} {
				if addresses := slices.DeleteFunc(slices.Clone(gateway.Addresses), family); len(addresses) > 0 {
					fmt.Fprintf(&text, ", addrs_v%d => %v", 4+2*i, addresses)
				}
			}
			text.WriteString(" }\n")
		}
		text.WriteString("  }\n}\n")
	}
	return text.String()
}

func (z *Zone) records() string {
	var text strings.Builder
	text.WriteString("$TTL 3600\n")
	for i, server := range z.Nameservers {
		if i == 0 {
			// gdnsd transfers no zones, so the serial need not change. The last figure is how long a missing name is cached.
			fmt.Fprintf(&text, "@ 60 SOA %s. hostmaster.%s. 1 7200 1800 1209600 60\n", server, z.Domain)
		}
		fmt.Fprintf(&text, "@ NS %s.\n", server)
	}
	for _, name := range z.Names {
		fmt.Fprintf(&text, "%s. %s DYNA geoip!%s\n", name.Host, recordTTL, name.resource())
	}
	return text.String()
}
