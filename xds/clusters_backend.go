package xds

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	mutationrulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	commondnsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/common/dns/v3"
	dnsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/dns/v3"
	credentialinjectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/credential_injector/v3"
	headermutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	genericv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/http/injected_credentials/generic/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"tradewind/envoy"
	"tradewind/internal/config"
	"tradewind/internal/wire"
)

// A connection must be given up before the backend gives it up, or a request can meet its closing. Inference
// servers, which speak plain HTTP, allow 5 s; providers allow a minute or more, and a new handshake costs more.
const (
	plainIdleTimeout = 4 * time.Second
	tlsIdleTimeout   = 50 * time.Second
)

// backendOnlyHeaders describe the operator's account, or the backend's own origin. x-envoy-ratelimited would
// stop the retry, and the headers that we stamp only when we have a value must not be the backend's.
var backendOnlyHeaders = []string{
	"set-cookie", "alt-svc", "strict-transport-security", "access-control-allow-origin", "access-control-allow-credentials",
	"openai-organization", "openai-project", "anthropic-organization-id", "anthropic-workspace-id", "x-envoy-ratelimited", wire.RegionHeader,
}

// clusterName changes when the backend's address or boundary does. Clusters, routes and records reach their
// readers at different moments, and a pick made for the old place must never lead to the new one.
func clusterName(cfg *config.Config, name string) string {
	backend := cfg.Backends[name]
	region := cfg.Regions[backend.Region]
	place := sha256.Sum256(fmt.Appendf(nil, "%s %t %t %s %q %q",
		backend.URL, backend.Discover, cfg.Egress.ProxyOf(backend) != nil, backend.KeyHeader, region.Scope, region.Compliance))
	return fmt.Sprintf("tradewind_%s_%x", name, place[:6])
}

func (b *builder) addBackend(to *upstreams, name string) {
	backend := b.config.Backends[name]
	cluster := newCluster(clusterName(b.config, name))
	cluster.Metadata = metadataOf(map[string]any{"backend": name})

	filters := []*hcmv3.HttpFilter{httpFilter("scrub", scrub(name, backend))}
	if len(backend.Query) > 0 {
		filters = append(filters, httpFilter(queryFilter, lua(envoy.QueryLua(nil, backend.Query))))
	}
	if backend.APIKey != "" {
		filters = append(filters, injectSecret(to, cluster.GetName(), backend.KeyHeader, backend.Credential()))
	}
	options := http1(filters...)
	options.CommonHttpProtocolOptions = &corev3.HttpProtocolOptions{IdleTimeout: durationpb.New(plainIdleTimeout)}
	if backend.URL.Scheme == "https" {
		options.CommonHttpProtocolOptions.IdleTimeout = durationpb.New(tlsIdleTimeout)
		cluster.TransportSocket = transportSocket(b.upstreamTLS(to, backend.URL.Hostname(), backend.Egress.CA))
	}
	speak(cluster, options)

	if backend.Discover {
		balanceReplicas(cluster)
		to.addByEDS(cluster) // Each snapshot fills in the replicas of the moment.
		return
	}
	if proxy := b.config.Egress.ProxyOf(backend); proxy != nil {
		b.addThroughProxy(to, cluster, name, proxy)
		return
	}
	// The router sends Hostname as the Host header.
	to.addHost(cluster, &endpointv3.Endpoint{Address: addressOf(backend.Address()), Hostname: backend.URL.Host})
}

// addHost is for a cluster of one host, by name or by address.
func (u *upstreams) addHost(cluster *clusterv3.Cluster, endpoint *endpointv3.Endpoint) {
	if net.ParseIP(endpoint.GetAddress().GetSocketAddress().GetAddress()) != nil {
		u.addByEDS(cluster, endpoint)
		return
	}
	// One endpoint with every address makes Envoy try them in turn, IPv4 and IPv6 alike.
	u.addByDNS(cluster, &dnsv3.DnsCluster{AllAddressesInSingleEndpoint: true, DnsLookupFamily: commondnsv3.DnsLookupFamily_ALL}, endpoint)
}

// injectSecret sets a header from SDS, which keeps its value out of Envoy's config dump and log.
func injectSecret(to *upstreams, name, header string, value config.Secret) *hcmv3.HttpFilter {
	to.secrets[name] = keySecret(name, value)
	return httpFilter("key", &credentialinjectorv3.CredentialInjector{
		Overwrite:  true,
		Credential: extension("envoy.http.injected_credentials.generic", &genericv3.Generic{Header: header, Credential: servedSecret(name)}),
	})
}

// scrub is on the cluster so that it holds for picks and for the fallback alike.
func scrub(name string, backend config.Backend) *headermutationv3.HeaderMutation {
	mutations := &headermutationv3.Mutations{
		RequestMutations: []*mutationrulesv3.HeaderMutation{
			mutateRemovePrefix("x-tradewind-"), mutateRemovePrefix("x-envoy-"), mutateRemovePrefix("x-forwarded-"),
		},
		ResponseMutations: append(mutateRemove(backendOnlyHeaders...), mutateSet(wire.BackendHeader, name)),
	}
	if backend.Region != "" {
		mutations.ResponseMutations = append(mutations.ResponseMutations, mutateSet(wire.RegionHeader, backend.Region))
	}
	for _, header := range slices.Sorted(maps.Keys(backend.Headers)) {
		mutations.RequestMutations = append(mutations.RequestMutations, mutateSet(header, literal(backend.Headers[header])))
	}
	return &headermutationv3.HeaderMutation{Mutations: mutations}
}

// upstreamTLS fixes the name per cluster, so that it can't follow a header. ownCA, if any, replaces the shared roots.
func (b *builder) upstreamTLS(to *upstreams, host string, ownCA []byte) *tlsv3.UpstreamTlsContext {
	context := &tlsv3.UpstreamTlsContext{CommonTlsContext: &tlsv3.CommonTlsContext{
		AlpnProtocols: []string{"http/1.1"},
		// Envoy's default for upstreams stops at TLS 1.2.
		TlsParams: &tlsv3.TlsParameters{TlsMinimumProtocolVersion: tlsv3.TlsParameters_TLSv1_2, TlsMaximumProtocolVersion: tlsv3.TlsParameters_TLSv1_3},
	}}
	if net.ParseIP(host) == nil {
		context.Sni = host
	}
	if len(ownCA) > 0 {
		context.CommonTlsContext.ValidationContextType = &tlsv3.CommonTlsContext_ValidationContext{
			ValidationContext: &tlsv3.CertificateValidationContext{TrustedCa: inline(string(ownCA)), MatchTypedSubjectAltNames: namedAnyOf(host)},
		}
		return context
	}
	if to.secrets[rootsSecret] == nil {
		to.secrets[rootsSecret] = trustedRoots(b.roots)
	}
	context.CommonTlsContext.ValidationContextType = verifyWith(servedSecret(rootsSecret), host)
	return context
}
