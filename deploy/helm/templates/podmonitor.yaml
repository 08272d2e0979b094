{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  namespaceSelector:
    matchNames: {{ include "schemacar.namespaces" . }}
  selector:
    matchLabels:
      schemacar/inject: "true"
  podMetricsEndpoints:
    - port: schemacar-admin
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_controller_name]
          regex: (.+)
          targetLabel: workload
        - sourceLabels: [__meta_kubernetes_pod_controller_kind, __meta_kubernetes_pod_controller_name]
          regex: ReplicaSet;(.+)-[a-z0-9]+|Job;(.+)-[0-9]{8,}
          replacement: ${1}${2}
          targetLabel: workload
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name]
          regex: (.+)
          targetLabel: workload
{{- if include "schemacar.mirrors" . }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-publisher
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: schemacar-publisher
  podMetricsEndpoints:
    - port: schemacar-admin
{{- end }}
{{- end }}
