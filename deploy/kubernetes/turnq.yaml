# Needs a Secret named turnq, and an image: docs/deploy.md says how to make both.
apiVersion: v1
kind: ConfigMap
metadata:
  name: turnq
data:
  turnq.json: |
    {
      "redis": "redis://:${REDIS_PASSWORD}@turnq-redis:6379",
      "concurrency": 500
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: turnq
spec:
  # No `replicas`: the autoscaler owns it.
  selector:
    matchLabels: {app.kubernetes.io/name: turnq}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnq}
    spec:
      # SIGTERM starts a drain, which may take timeouts.drain_ms and then timeouts.tool_ms.
      terminationGracePeriodSeconds: 345
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: turnq
          image: registry.example.com/turnq:0.1.0
          envFrom:
            - secretRef: {name: turnq}
          ports:
            - {name: http, containerPort: 8750}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          # This one ignores Redis, so an outage of Redis restarts no pod.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 2
          lifecycle:
            # An idle host exits at once, so first let the Service stop sending it requests.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            # turnq caps its workers by the memory limit.
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/turnq, readOnly: true}
            - {name: state, mountPath: /var/lib/turnq}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: turnq}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: turnq
spec:
  selector: {app.kubernetes.io/name: turnq}
  ports:
    - {name: http, port: 8750, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: turnq
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: turnq}
