package config

import (
	"errors"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var listenKind = scalar(`an IP address and port, such as 127.0.0.1:8080 or "[::1]:8080", or :8080 for every interface`,
	ofType("string"), parseListen)

func parseListen(text string) (netip.AddrPort, error) {
	if strings.HasPrefix(text, ":") {
		text = "0.0.0.0" + text
	} else if port, found := strings.CutPrefix(strings.ToLower(text), "localhost:"); found {
		text = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil || address.Addr().Zone() != "" {
		return netip.AddrPort{}, errExpected
	}
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port()), nil
}

var extprocKind = listOf(scalar("host:port or unix:/path", ofType("string"), parseExtproc)).
	notEmpty("list at least one address, or remove the field").
	then(checkExtprocs)

const (
	unixPrefix = "unix:"
	// maxSocketPath is what Linux's sockaddr_un holds.
	maxSocketPath = 107
)

func parseExtproc(text string) (string, error) {
	if socket, found := strings.CutPrefix(text, unixPrefix); found {
		if socket = path.Clean(socket); !path.IsAbs(socket) || len(socket) > maxSocketPath {
			return "", errors.New("a socket needs an absolute path of at most 107 bytes, as in unix:/run/tradewind.sock")
		}
		return unixPrefix + socket, nil
	}
	host, portText, err := net.SplitHostPort(strings.ToLower(text))
	port, validPort := parsePort(portText)
	if err != nil || !validHost(host) || !validPort {
		return "", errExpected
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

func checkExtprocs(v *value, addresses *[]string) {
	if v.broken {
		return
	}
	seen := map[string]bool{}
	for i, address := range *addresses {
		if seen[address] {
			v.children[i].failf("this address is listed twice; remove one")
		}
		seen[address] = true
	}
	// One Envoy cluster holds them all, and it either resolves every address or none.
	named := needsDNS((*addresses)[0])
	if i := slices.IndexFunc(*addresses, func(address string) bool { return needsDNS(address) != named }); i >= 0 {
		v.children[i].failf("host names cannot be mixed with IP addresses or sockets; use one sort for the whole list")
	}
}

func needsDNS(address string) bool {
	_, err := netip.ParseAddrPort(address)
	return err != nil && !strings.HasPrefix(address, unixPrefix)
}

// hostName allows underscores, which container names have. Its last label is not all digits, so a
// mistyped IP address does not pass for a name.
var hostName = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]*[a-z_][a-z0-9_-]*\.?$`)

func validHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Zone() == ""
	}
	return len(host) <= 253 && hostName.MatchString(host)
}

func parsePort(text string) (uint64, bool) {
	port, err := strconv.ParseUint(text, 10, 16)
	return port, err == nil && port > 0
}

var networkKind = scalar("an IP address or a network, such as 10.0.0.0/8", ofType("string"), func(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, errExpected
	}
	return network.Masked(), nil
})
