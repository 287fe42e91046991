# Scales on `load`: the turns that are running, and the queued ones that are due. Needs KEDA.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: turnq
spec:
  secretTargetRef:
    - {parameter: token, name: turnq, key: TURNQ_API_TOKEN}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: turnq
spec:
  scaleTargetRef: {name: turnq}
  minReplicaCount: 2 # Never 0: the pods themselves report the load.
  maxReplicaCount: 20
  triggers:
    - type: metrics-api
      metadata:
        url: http://turnq.default.svc:8750/v1/stats # Here `default` is the Kubernetes namespace.
        valueLocation: load
        targetValue: "400" # For each pod: four fifths of its concurrency.
        authMode: bearer
      authenticationRef: {name: turnq}
