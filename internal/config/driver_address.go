package config

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// ParseReplicaAddress returns a replica's host:port in one spelling. It takes http://host:port too.
func ParseReplicaAddress(text string) (string, error) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "http://"), "/")
	host, portText, err := net.SplitHostPort(text)
	port, validPort := parsePort(portText)
	if err != nil || !validHost(host) || !validPort {
		return "", errors.New("expected host:port, such as 10.0.0.7:8000, with no path; replicas are called in plain HTTP")
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		// A cloud's metadata service is link-local.
		if ip = ip.Unmap(); !ip.IsGlobalUnicast() && !ip.IsLoopback() {
			return "", errors.New("an unspecified, link-local or multicast address can't be a replica's; give one that Envoy can reach")
		}
		host = ip.String()
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

// checkEndpointDeployments runs on the whole file, because pools are read before deployments.
func checkEndpointDeployments(v *value, c *Config) {
	for _, pool := range v.field("pools").each() {
		for _, listed := range pool.field("driver").field("endpoints").each() {
			if _, known := c.Deployments[listed.label]; !known && !listed.broken && !v.field("deployments").isBroken() {
				listed.failf("unknown deployment %s; %s", quote(listed.label), adviseDeclared(v.reader, listed.label, "deployments", c.Deployments))
			}
		}
	}
}
