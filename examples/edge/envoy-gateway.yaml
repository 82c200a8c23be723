apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: tradewind, namespace: "tradewind"}
spec:
  parentRefs: [{name: "public", namespace: "ingress"}]
  hostnames: ["llm.example.com"]
  rules:
  - matches:
    - path: {type: PathPrefix, value: /v1/chat/completions}
    - path: {type: PathPrefix, value: /v1/completions}
    - path: {type: PathPrefix, value: /v1/embeddings}
    - path: {type: PathPrefix, value: /v1/responses}
    - path: {type: PathPrefix, value: /v1/messages}
    - path: {type: PathPrefix, value: /v1/models}
    backendRefs: [{name: "tradewind", port: 8080}]
    timeouts: {request: 0s}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {name: tradewind, namespace: "tradewind"}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: tradewind}
  # Tradewind has timeouts, retries and limits of its own.
  timeout: {http: {streamIdleTimeout: 0s}}
  retry: {numRetries: 0}
  circuitBreaker:
    maxConnections: 100000
    maxPendingRequests: 100000
    maxParallelRequests: 100000
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: tradewind, namespace: "tradewind"}
spec:
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: tradewind}
  jwt:
    providers:
    - name: tradewind
      issuer: "https://login.example.com"
      audiences: ["llm"]
      remoteJWKS: {uri: "https://login.example.com/jwks.json"}
      # Envoy first removes any such header that the client sent.
      claimToHeaders: [{claim: "org", header: "x-tradewind-tenant"}]
