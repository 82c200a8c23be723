apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: tradewind, namespace: "tradewind"}
spec:
  gateways: ["istio-system/public"]
  hosts: ["llm.example.com"]
  # A route has no timeout unless it names one.
  http:
  # Only a checked token names a tenant.
  - match:
    - uri: {regex: "/v1/(chat/completions|completions|embeddings|responses|messages|models)(/.*)?"}
      headers: {"@request.auth.claims.org": {regex: ".+"}}
    route:
    - destination:
        host: tradewind.tradewind.svc.cluster.local
        port: {number: 8080}
    retries: {attempts: 0}
  # No client names its own tenant.
  - match:
    - uri: {regex: "/v1/(chat/completions|completions|embeddings|responses|messages|models)(/.*)?"}
    headers: {request: {remove: ["x-tradewind-tenant"]}}
    route:
    - destination:
        host: tradewind.tradewind.svc.cluster.local
        port: {number: 8080}
    retries: {attempts: 0}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
# The namespace and the labels must be those of the edge's pods.
metadata: {name: tradewind, namespace: "istio-system"}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  jwtRules:
  - issuer: "https://login.example.com"
    audiences: ["llm"]
    jwksUri: "https://login.example.com/jwks.json"
    # The edge's other routes may need it. Tradewind passes it to no backend.
    forwardOriginalToken: true
    outputClaimToHeaders: [{claim: "org", header: "x-tradewind-tenant"}]
