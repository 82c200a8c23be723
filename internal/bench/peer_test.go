//go:build bench

package bench

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

const peerName = "Envoy AI Gateway"

// peerBootstrap has the filters that Envoy AI Gateway can't work without, and none of its retries, logs or limits.
const peerBootstrap = `
admin: {address: %[1]s}
static_resources:
  listeners:
  - address: %[2]s
    per_connection_buffer_limit_bytes: 52428800
    filter_chains:
    - filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: peer
          route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: backend, timeout: 0s}}]}]}
          http_filters:
          - name: routing
            typed_config:
              "@type": &processor type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
              grpc_service: &service {envoy_grpc: {cluster_name: extproc}}
              metadata_options: &metadata {receiving_namespaces: {untyped: [io.envoy.ai_gateway]}}
              message_timeout: 60s
              allow_mode_override: true
              processing_mode: {request_body_mode: BUFFERED, response_body_mode: BUFFERED}
          - {name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router, suppress_envoy_headers: true}}
  clusters:
  - name: extproc
    per_connection_buffer_limit_bytes: 52428800
    load_assignment: {cluster_name: extproc, endpoints: [{lb_endpoints: [{endpoint: {address: %[3]s}}]}]}
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": &options type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {}}
  - name: backend
    per_connection_buffer_limit_bytes: 52428800
    load_assignment:
      cluster_name: backend
      endpoints:
      - lb_endpoints: [{endpoint: {address: %[4]s}, metadata: {filter_metadata: {aigateway.envoy.io: {per_route_rule_backend_name: a}}}}]
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": *options
        explicit_http_config: {http_protocol_options: {}}
        http_filters:
        - name: translating
          typed_config:
            "@type": *processor
            grpc_service: *service
            metadata_options: *metadata
            message_timeout: 60s
            processing_mode: {response_header_mode: SKIP}
            request_attributes: ["xds.upstream_host_metadata.filter_metadata['aigateway.envoy.io']['per_route_rule_backend_name']"]
        - name: length
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            mutations:
              request_mutations:
              - append: {append_action: ADD_IF_ABSENT, header: {key: content-length, value: "%%DYNAMIC_METADATA(io.envoy.ai_gateway:content_length)%%"}}
        - {name: codec, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec}}
`

// peerConfig renames the model and adds the backend's key. The version is that of a plain go build.
const peerConfig = `
version: dev
backends: [{name: a, modelNameOverride: served-by-a, schema: {name: OpenAI, prefix: v1}, auth: {apiKey: {key: backend-key}}}]
`

// startPeer runs Envoy AI Gateway's extproc, from binary, behind the same Envoy as ours.
func startPeer(t *testing.T, binary string, backend *rig.Backend) side {
	envoyAdmin, listen, service, admin := testbed.FreeAddr(t), testbed.FreeAddr(t), testbed.FreeAddr(t), testbed.FreeAddr(t)
	config := filepath.Join(t.TempDir(), "peer.yaml")
	rig.WriteFile(t, config, peerConfig)
	extproc := exec.CommandContext(t.Context(), fromRoot(binary),
		"-configPath", config, "-extProcAddr", service, "-adminPort", fmt.Sprint(netip.MustParseAddrPort(admin).Port()), "-logLevel", "error")
	var output rig.Output
	extproc.Env, extproc.Stderr = append(os.Environ(), oneCore, "DISABLE_PPROF=true"), &output
	if err := extproc.Start(); err != nil {
		t.Fatalf("-peer: %v", err)
	}
	t.Cleanup(func() { _ = extproc.Wait() }) // The test's context has killed it by then.
	rig.Eventually(t, peerName+" is healthy", func() bool { return rig.Fetch("http://"+admin+"/health") != "" })
	if strings.Contains(output.String(), "fallback to encoding/json") {
		t.Fatal("-peer: this build lacks its fast JSON parser, which would flatter ours; see docs/benchmarks.md")
	}

	var sockets []any
	for _, address := range []string{envoyAdmin, listen, service, backend.Address} {
		parsed := netip.MustParseAddrPort(address)
		sockets = append(sockets, fmt.Sprintf("{socket_address: {address: %s, port_value: %d}}", parsed.Addr(), parsed.Port()))
	}
	envoy := rig.StartEnvoy(t, fmt.Sprintf(peerBootstrap, sockets...), envoyAdmin, rig.EnvoyOptions{LogLevel: "error"})
	envoy.AwaitReady()
	return side{peerName, rig.NewClient(t, "http://"+listen), envoy.PID(), extproc.Process.Pid}
}
