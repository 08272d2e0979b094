{{- /* deploy/kubernetes/networkpolicy has the reasons. */}}
{{- with (.Values.networkPolicy).scrapers }}
{{- $scrape := dict "from" . "ports" (list (dict "protocol" "TCP" "port" 9081)) | toJson }}
{{- $others := toString $.Values.networkPolicy.otherPorts }}
{{- if not (has $others (list "open" "closed")) }}
  {{- fail "set networkPolicy.otherPorts: open if the namespaces have no ingress policies, or closed if their own policies admit the applications' traffic" }}
{{- end }}
{{- range include "schemacar.namespaces" $ | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: schemacar-admin
  namespace: {{ quote . }}
spec:
  podSelector:
    matchLabels:
      schemacar/inject: "true"
  policyTypes: [Ingress]
  ingress:
    - {{ $scrape }}
    {{- if eq $others "open" }}
    - ports:
        - {protocol: TCP, port: 1, endPort: 9080}
        - {protocol: TCP, port: 9082, endPort: 65535}
        - {protocol: UDP}
        - {protocol: SCTP}
    {{- end }}
{{- end }}
{{- if include "schemacar.mirrors" $ }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: schemacar-publisher
  namespace: {{ quote $.Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: schemacar-publisher
  policyTypes: [Ingress]
  ingress:
    - {{ $scrape }}
{{- end }}
{{- end }}
