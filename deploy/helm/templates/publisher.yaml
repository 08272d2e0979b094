{{- /* A test keeps the pod the same as that of deploy/kubernetes/publisher, which has the reasons. */}}
{{- if include "schemacar.mirrors" . }}
{{- $namespaces := include "schemacar.mirrorNamespaces" . | fromJsonArray }}
{{- if and .Values.mirror.to (not (hasPrefix "oci://" .Values.mirror.to)) }}{{ fail "mirror.to is oci://HOST/REPOSITORY:TAG, or empty for ConfigMaps" }}{{ end }}
{{- $_ := required "the mirror's defaults are missing; upgrade once with --reset-then-reuse-values in place of --reuse-values" .Values.mirror.goMemLimit }}
{{- $settings := mergeOverwrite (dict) (.Values.settings | default dict) (.Values.mirror.settings | default dict) (include "schemacar.registry" . | fromJson) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: schemacar-publisher
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.mirror.azureClientId }}
  annotations:
    azure.workload.identity/client-id: {{ quote . }}
  {{- end }}
automountServiceAccountToken: false
{{- range $namespaces }}
{{- $isBackup := eq . $.Release.Namespace }}
{{- if not (and $isBackup (lookup "v1" "ConfigMap" . "schemacar-mirror")) }}
---
# It has no data here, so an upgrade leaves what the publisher wrote. Where Helm can see that
# the backup is missing, a hook makes it, so that not even --force-replace empties it later.
apiVersion: v1
kind: ConfigMap
metadata:
  name: schemacar-mirror
  namespace: {{ quote . }}
  {{- if $isBackup }}
  annotations:
    helm.sh/resource-policy: keep
    {{- if lookup "v1" "Namespace" "" "kube-system" }}
    helm.sh/hook: pre-install,pre-upgrade
    {{- end }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: schemacar-publisher
  namespace: {{ quote . }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [schemacar-mirror], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: schemacar-publisher
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: schemacar-publisher}
subjects:
  - {kind: ServiceAccount, name: schemacar-publisher, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: schemacar-publisher
  namespace: {{ quote .Release.Namespace }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: schemacar-publisher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: schemacar-publisher
        {{- if .Values.mirror.azureClientId }}
        azure.workload.identity/use: "true"
        {{- end }}
    spec:
      serviceAccountName: schemacar-publisher
      automountServiceAccountToken: {{ not .Values.mirror.to }}
      enableServiceLinks: false
      containers:
        - name: publisher
          image: {{ quote .Values.image }}
          args:
            - bundle
            - publish
            - --key=/etc/schemacar/key/mirror.key
            - --admin-listen=:9081
            - --every={{ .Values.mirror.every }}
            {{- range $namespaces }}
            - --to=configmap:{{ . }}/schemacar-mirror
            {{- else }}
            - {{ print "--to=" .Values.mirror.to | quote }}
            {{- end }}
            {{- range .Values.mirror.args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- range $name, $value := merge (dict "SCHEMACAR_TRUST" "/etc/schemacar/key" "GOMEMLIMIT" .Values.mirror.goMemLimit) $settings }}
            - {name: {{ $name }}, value: {{ include "schemacar.text" $value }}}
            {{- end }}
          ports:
            - {name: schemacar-admin, containerPort: 9081}
          readinessProbe:
            httpGet: {path: /readyz, port: 9081}
          livenessProbe:
            httpGet: {path: /healthz, port: 9081}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.mirror.resources }}
          securityContext: {{ (include "schemacar.pod" . | fromYaml).initContainers | first | dig "securityContext" nil | toJson }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: key, mountPath: /etc/schemacar/key, readOnly: true}
            - {name: credentials, mountPath: /etc/schemacar/credentials, readOnly: true}
      volumes:
        - name: key
          secret: {secretName: schemacar-mirror-key}
        - name: credentials
          secret: {secretName: {{ .Values.mirror.credentialsSecret | quote }}, optional: true}
{{- end }}
