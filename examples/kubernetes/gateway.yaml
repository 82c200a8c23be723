# Each pod is an Envoy with an extproc beside it, on loopback.
apiVersion: apps/v1
kind: Deployment
metadata: {name: tradewind, namespace: tradewind}
spec:
  replicas: 2
  selector: {matchLabels: {app: tradewind}}
  template:
    metadata: {labels: {app: tradewind}}
    spec:
      automountServiceAccountToken: false
      # Or the Service "tradewind" would put TRADEWIND_ variables in the environment.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      terminationGracePeriodSeconds: 150
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: tradewind}}}
      # As a sidecar it starts before Envoy and stops after it.
      initContainers:
      - name: extproc
        restartPolicy: Always
        image: registry.example.com/tradewind:latest
        args: [extproc, --xds, "xds:18000", --admin, "127.0.0.1:9090"]
        env:
        - {name: TRADEWIND_TOKEN, valueFrom: {secretKeyRef: {name: links, key: token}}}
        - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: links, key: redis}}}
        - {name: TRADEWIND_REDIS, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
        startupProbe:
          exec: {command: [tradewind, health, "http://127.0.0.1:9090/healthz"]}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 60
        resources: {requests: {cpu: 250m, memory: 256Mi}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      containers:
      - name: envoy
        image: envoyproxy/envoy:v1.40.2
        command: [envoy]
        args: [--config-path, /etc/envoy/envoy.yaml, --disable-hot-restart, --concurrency, "2", --log-level, warn, --component-log-level, "misc:error"]
        env:
        - {name: TRADEWIND_TOKEN, valueFrom: {secretKeyRef: {name: links, key: token}}}
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {tcpSocket: {port: http}, periodSeconds: 2}
        # Envoy ends at once on SIGTERM. This is how long running streams have to finish.
        lifecycle: {preStop: {sleep: {seconds: 120}}}
        resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 1536Mi}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: bootstrap, mountPath: /etc/envoy}]
      volumes: [{name: bootstrap, configMap: {name: envoy}}]
---
apiVersion: v1
kind: Service
metadata: {name: tradewind, namespace: tradewind}
spec:
  selector: {app: tradewind}
  ports: [{name: http, port: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: tradewind, namespace: tradewind}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: tradewind}}
