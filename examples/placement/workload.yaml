# What each pool's cluster needs for the kubernetes driver. It names no replicas, which each apply would set again.
apiVersion: apps/v1
kind: Deployment
metadata: {name: oss}
spec:
  selector: {matchLabels: {app: oss}}
  template:
    metadata: {labels: {app: oss}}
    spec:
      containers:
        - name: server
          image: vllm/vllm-openai
          args: [openai/gpt-oss-120b, --tensor-parallel-size, "8"]
          resources: {limits: {nvidia.com/gpu: 8}}
          readinessProbe: {httpGet: {path: /health, port: 8000}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tradewind-driver}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, patch, delete]}
