# Edits to this one apply without a restart, once the kubelet has refreshed the volume.
apiVersion: v1
kind: ConfigMap
metadata: {name: tradewind, namespace: tradewind}
data:
  tradewind.yaml: |
    gateway:
      listen: 0.0.0.0:8080
    redis: {env: TRADEWIND_REDIS}
    state_dir: /var/lib/tradewind
    backends:
      openai: {url: "https://api.openai.com/v1", api_key: {file: /etc/tradewind-keys/openai}}
    models:
      "gpt-*": {targets: [{backend: openai}]}
    tenants:
      my-app: {api_keys: [{file: /etc/tradewind-keys/my-app}]}
---
# tradewind envoy-config --xds xds:18000 --max-heap 1GiB
apiVersion: v1
kind: ConfigMap
metadata: {name: envoy, namespace: tradewind}
data:
  envoy.yaml: |
    node: {id: tradewind, cluster: tradewind}
    bootstrap_extensions: [{name: envoy.bootstrap.internal_listener, typed_config: {"@type": type.googleapis.com/envoy.extensions.bootstrap.internal_listener.v3.InternalListener}}]
    dynamic_resources:
      lds_config: {ads: {}, initial_fetch_timeout: 0s}
      cds_config: {ads: {}, initial_fetch_timeout: 0s}
      ads_config:
        api_type: GRPC
        set_node_on_first_message_only: true
        grpc_services:
        - envoy_grpc: {cluster_name: tradewind_xds, retry_policy: {retry_back_off: {base_interval: 0.1s, max_interval: 0.5s}}}
    deferred_stat_options: {enable_deferred_creation_stats: true}
    cluster_manager: {enable_deferred_cluster_creation: true}
    overload_manager:
      refresh_interval: 0.05s
      resource_monitors:
      - name: envoy.resource_monitors.fixed_heap
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.resource_monitors.fixed_heap.v3.FixedHeapConfig
          max_heap_size_bytes: 1073741824
      - name: envoy.resource_monitors.global_downstream_max_connections
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
          max_active_downstream_connections: 200000
      actions:
      - name: envoy.overload_actions.shrink_heap
        triggers: [{name: envoy.resource_monitors.fixed_heap, threshold: {value: 0.7}}]
      - name: envoy.overload_actions.stop_accepting_requests
        triggers: [{name: envoy.resource_monitors.fixed_heap, threshold: {value: 0.8}}]
      loadshed_points:
      - name: envoy.load_shed_points.http_downstream_filter_check
        triggers: [{name: envoy.resource_monitors.fixed_heap, threshold: {value: 0.8}}]
      - name: envoy.load_shed_points.http1_server_abort_dispatch
        triggers: [{name: envoy.resource_monitors.fixed_heap, threshold: {value: 1}}]
    static_resources:
      clusters:
      - name: tradewind_xds
        type: STRICT_DNS
        dns_lookup_family: V4_PREFERRED
        dns_refresh_rate: 1s
        load_assignment: {cluster_name: tradewind_xds, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: "xds", port_value: 18000}}}}]}]}
        typed_extension_protocol_options:
          envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
            "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
            explicit_http_config: {http2_protocol_options: {connection_keepalive: {interval: 5s, timeout: 10s}}}
            http_filters:
            - {name: token, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation, mutations: {request_mutations: [{append: {header: {key: authorization, value: "Bearer %ENVIRONMENT(TRADEWIND_TOKEN)%"}}}]}}}
            - {name: codec, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec}}
