# The only part that reads the config and the keys. While it restarts, the gateway serves from what it has.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: xds, namespace: tradewind}
spec:
  serviceName: xds
  selector: {matchLabels: {app: xds}}
  template:
    metadata: {labels: {app: xds}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: xds
        image: registry.example.com/tradewind:latest
        args: [xds, --config, /etc/tradewind/tradewind.yaml, --listen, ":18000"]
        env:
        - {name: TRADEWIND_TOKEN, valueFrom: {secretKeyRef: {name: links, key: token}}}
        - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: links, key: redis}}}
        - {name: TRADEWIND_REDIS, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
        ports: [{name: grpc, containerPort: 18000}]
        readinessProbe: {tcpSocket: {port: grpc}, periodSeconds: 2}
        resources: {requests: {cpu: 100m, memory: 128Mi}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        # Whole folders, because a file mounted by subPath is never refreshed.
        volumeMounts:
        - {name: config, mountPath: /etc/tradewind}
        - {name: keys, mountPath: /etc/tradewind-keys}
        - {name: state, mountPath: /var/lib/tradewind}
      volumes:
      - {name: config, configMap: {name: tradewind}}
      - {name: keys, secret: {secretName: keys}}
  volumeClaimTemplates:
  - metadata: {name: state}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: xds, namespace: tradewind}
spec:
  selector: {app: xds}
  ports: [{name: grpc, port: 18000}]
