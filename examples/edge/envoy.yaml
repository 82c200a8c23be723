# An edge of your own that checks JWTs. The parts marked "Tradewind" come from `tradewind envoy-config --edge`.

# Tradewind
node: {id: edge, cluster: edge}
bootstrap_extensions: [{name: envoy.bootstrap.internal_listener, typed_config: {"@type": type.googleapis.com/envoy.extensions.bootstrap.internal_listener.v3.InternalListener}}]
dynamic_resources:
  lds_config: {ads: {}, initial_fetch_timeout: 1s}
  cds_config: {ads: {}, initial_fetch_timeout: 1s}
  ads_config:
    api_type: GRPC
    grpc_services:
    - envoy_grpc: {cluster_name: tradewind_xds, retry_policy: {retry_back_off: {base_interval: 0.1s, max_interval: 0.5s}}}
      initial_metadata: [{key: x-tradewind-edge, value: "yes"}]

static_resources:
  clusters:
  # Tradewind
  - name: tradewind_xds
    load_assignment: {cluster_name: tradewind_xds, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 18000}}}}]}]}
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {connection_keepalive: {interval: 5s, timeout: 10s}}}
        http_filters:
        - {name: token, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation, mutations: {request_mutations: [{append: {header: {key: authorization, value: "Bearer %ENVIRONMENT(TRADEWIND_TOKEN)%"}}}]}}}
        - {name: codec, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec}}
  - name: tradewind
    load_assignment: {cluster_name: tradewind, endpoints: [{lb_endpoints: [{endpoint: {address: {envoy_internal_address: {server_listener_name: tradewind_front}}}}]}]}
    circuit_breakers: {thresholds: [{max_connections: 100000, max_pending_requests: 100000, max_requests: 100000}]}

  listeners:
  - address: {socket_address: {address: 0.0.0.0, port_value: 8443}}
    filter_chains:
    - transport_socket:
        name: tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
          common_tls_context:
            alpn_protocols: [h2, http/1.1]
            tls_certificates: [{certificate_chain: {filename: /etc/envoy/cert.pem}, private_key: {filename: /etc/envoy/key.pem}}]
      filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: edge
          use_remote_address: true
          http_filters:
          - name: jwt
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
              providers:
                login:
                  issuer: https://login.example.com
                  audiences: [llm]
                  local_jwks: {filename: /etc/envoy/jwks.json}
                  # Envoy first removes any such header that the client sent.
                  claim_to_headers: [{claim_name: org, header_name: x-tradewind-tenant}]
              # A request that no rule matched would keep its own tenant header, so this one matches all.
              rules: [{match: {prefix: /}, requires: {provider_name: login}}]
          - name: router
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
          route_config:
            virtual_hosts:
            - name: api
              domains: ["*"]
              routes:
              # Tradewind
              - match: {safe_regex: {regex: "/v1/(chat/completions|completions|embeddings|responses|messages|models)(/.*)?"}}
                route: {cluster: tradewind, timeout: 0s, idle_timeout: 0s, retry_policy: {num_retries: 0}}
