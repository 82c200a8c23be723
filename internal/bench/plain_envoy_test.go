//go:build bench || chaos

package bench

import (
	"net/netip"
	"strings"
	"testing"
	"text/template"

	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

var plainBootstrap = template.Must(template.New("").Parse(`
{{- define "address"}}{socket_address: {address: {{.Addr}}, port_value: {{.Port}}}}{{end -}}
admin: {address: {{template "address" .Admin}}}
static_resources:
  listeners:
  - address: {{template "address" .Listen}}
    filter_chains:
    - filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: plain
          http_filters: [{name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}]
          route_config:
            virtual_hosts:
            - name: all
              domains: ["*"]
              routes:
              - match: {prefix: /}
                route:
                  cluster: backends
                  timeout: 0s
{{- if .Resilient}}
                  retry_policy:
                    retry_on: 5xx,reset,connect-failure,refused-stream,retriable-status-codes
                    retriable_status_codes: [429]
                    num_retries: 4
                    per_try_timeout: 2s
                    host_selection_retry_max_attempts: 20
                    retry_host_predicate:
                    - name: previous_hosts
                      typed_config: {"@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate}
{{- end}}
  clusters:
  - name: backends
    circuit_breakers: {thresholds: [{max_connections: 1000000, max_pending_requests: 1000000, max_requests: 1000000, max_retries: 1000000}]}
    load_assignment:
      cluster_name: backends
      endpoints:
      - lb_endpoints:
{{- range .Backends}}
        - endpoint: {address: {{template "address" .}}}
{{- end}}
{{- if .Resilient}}
    lb_policy: LEAST_REQUEST
    connect_timeout: 1s
    common_lb_config: {healthy_panic_threshold: {value: 1}}
    outlier_detection:
      consecutive_5xx: 3
      interval: 1s
      base_ejection_time: 5s
      max_ejection_time: 30s
      max_ejection_percent: 67
      success_rate_minimum_hosts: 3
      failure_percentage_minimum_hosts: 3
      enforcing_failure_percentage: 100
      # The health check stays green while requests fail, so it must not end an ejection.
      successful_active_health_check_uneject_host: false
    health_checks:
    - {http_health_check: {path: /health}, interval: 1s, no_traffic_interval: 1s, timeout: 2s, unhealthy_threshold: 2, healthy_threshold: 1}
{{- end}}
`))

// plainEnvoy is the baseline: the same binary with one worker, one route and one cluster.
type plainEnvoy struct {
	rig.Client
	envoy *rig.Envoy
}

// startPlainEnvoy does the least that it can, unless resilient turns on all that Envoy has against failing hosts.
func startPlainEnvoy(t *testing.T, resilient bool, backends ...*rig.Backend) plainEnvoy {
	t.Helper()
	listen, admin := testbed.FreeAddr(t), testbed.FreeAddr(t)
	var addresses []netip.AddrPort
	for _, backend := range backends {
		addresses = append(addresses, netip.MustParseAddrPort(backend.Address))
	}
	var bootstrap strings.Builder
	if err := plainBootstrap.Execute(&bootstrap, map[string]any{
		"Listen": netip.MustParseAddrPort(listen), "Admin": netip.MustParseAddrPort(admin), "Backends": addresses, "Resilient": resilient,
	}); err != nil {
		t.Fatal(err)
	}
	envoy := rig.StartEnvoy(t, bootstrap.String(), admin, rig.EnvoyOptions{})
	envoy.AwaitReady()
	return plainEnvoy{rig.NewClient(t, "http://"+listen), envoy}
}
