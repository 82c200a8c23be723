apiVersion: v1
kind: Namespace
metadata:
  name: tradewind
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# The link to xds carries provider keys unencrypted, so only this namespace's pods may open it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: own-pods, namespace: tradewind}
spec:
  podSelector: {}
  ingress: [{from: [{podSelector: {}}]}]
---
# Anyone may call the gateway, which asks for a key. If you set gateway.tenant_header.from, admit only your edge:
#   from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: callers, namespace: tradewind}
spec:
  podSelector: {matchLabels: {app: tradewind}}
  ingress:
  - ports: [{port: 8080}]
