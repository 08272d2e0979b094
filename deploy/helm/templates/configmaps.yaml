{{- $settings := dict "SCHEMACAR_REGISTRY" (required "set registry to the registry's name, such as prod" .Values.registry) }}
{{- if not (or .Values.upstream .Values.bundle) }}{{ fail "set upstream, bundle or both" }}{{ end }}
{{- with .Values.upstream }}
  {{- if contains "@" . }}{{ fail "upstream goes into a ConfigMap, so it must hold no password; use the Secret schemacar-credentials" }}{{ end }}
  {{- $_ := set $settings "SCHEMACAR_UPSTREAM" . }}
{{- end }}
{{- range $name, $source := dict "SCHEMACAR_BUNDLE" .Values.bundle "SCHEMACAR_OPTIONAL_BUNDLE" .Values.optionalBundle }}
  {{- if $source }}
    {{- $_ := required "a bundle needs its public key: --set-file trustedKeys=release.pub" $.Values.trustedKeys }}
    {{- $_ := merge $settings (dict $name $source "SCHEMACAR_TRUST" "/etc/schemacar/trust") }}
  {{- end }}
{{- end }}
{{- if contains "PRIVATE KEY" .Values.trustedKeys }}{{ fail "trustedKeys holds a private key; give the .pub file" }}{{ end }}
{{- range .Values.namespaces | default (list .Release.Namespace) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: schemacar
  namespace: {{ quote . }}
data:
  {{- range $name, $value := merge $settings $.Values.settings }}
  {{- /* toJson, because a large number would otherwise be printed as 1e+06. */}}
  {{ $name }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
{{- if $.Values.trustedKeys }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: schemacar-trust
  namespace: {{ quote . }}
data:
  trusted.pub: {{ quote $.Values.trustedKeys }}
{{- end }}
{{- end }}
