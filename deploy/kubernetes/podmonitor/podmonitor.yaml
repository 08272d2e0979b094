apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: schemacar
spec:
  selector:
    matchLabels:
      schemacar/inject: "true"
  podMetricsEndpoints:
    - port: schemacar-admin
      relabelings:
        # `schemacar usage` and the alerts name a pod's workload by this label. The last rule that matches wins.
        - sourceLabels: [__meta_kubernetes_pod_controller_name]
          regex: (.+)
          targetLabel: workload
        # The name of a Deployment's ReplicaSet, or of a CronJob's Job, ends in a part that changes.
        - sourceLabels: [__meta_kubernetes_pod_controller_kind, __meta_kubernetes_pod_controller_name]
          regex: ReplicaSet;(.+)-[a-z0-9]+|Job;(.+)-[0-9]{8,}
          replacement: ${1}${2}
          targetLabel: workload
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          regex: (.+)
          targetLabel: workload
---
# A job of its own, so that `schemacar usage` does not take the publisher for a sidecar.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: schemacar-publisher
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: schemacar-publisher
  podMetricsEndpoints:
    - port: schemacar-admin
