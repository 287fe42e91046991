# One durable Redis. For one that fails over, leave this file out and name yours in the ConfigMap.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: turnq-redis
spec:
  serviceName: turnq-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: turnq-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: turnq-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7
          # maxmemory is half the limit, which leaves room to rewrite the append-only file.
          args: [--appendonly, "yes", --appendfsync, always, --save, "", --maxmemory, 2gb,
                 --maxmemory-policy, noeviction, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: turnq, key: REDIS_PASSWORD}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli ping | grep -q PONG"]}
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: turnq-redis
spec:
  selector: {app.kubernetes.io/name: turnq-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
