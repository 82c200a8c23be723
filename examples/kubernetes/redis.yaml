# It saves nothing: xds restores what must last from its own volume.
apiVersion: apps/v1
kind: Deployment
metadata: {name: redis, namespace: tradewind}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: redis
        image: redis:8-alpine
        command: [redis-server, --save, "", --requirepass, "$(REDIS_PASSWORD)"]
        env:
        - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: links, key: redis}}}
        ports: [{name: redis, containerPort: 6379}]
        readinessProbe: {tcpSocket: {port: redis}, periodSeconds: 2}
        resources: {requests: {cpu: 100m, memory: 128Mi}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata: {name: redis, namespace: tradewind}
spec:
  selector: {app: redis}
  ports: [{name: redis, port: 6379}]
