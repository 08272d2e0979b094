{{/* The namespaces whose pods get the sidecar, as a JSON list. */}}
{{- define "schemacar.namespaces" -}}
  {{- .Values.namespaces | default (list .Release.Namespace) | toStrings | uniq | toJson -}}
{{- end }}

{{/* Not empty if the publisher runs. Values that an upgrade reuses may have no `mirror`. */}}
{{- define "schemacar.mirrors" -}}
  {{- if and .Values.upstream (.Values.mirror).enabled }}true{{ end -}}
{{- end }}

{{/* The namespaces that get the ConfigMap schemacar-mirror. The first is the publisher's own, which it starts from. */}}
{{- define "schemacar.mirrorNamespaces" -}}
  {{- if .Values.mirror.to }}[]{{ else }}{{ prepend (include "schemacar.namespaces" . | fromJsonArray) .Release.Namespace | uniq | toJson }}{{ end -}}
{{- end }}

{{/* The variables that sidecars and the publisher share, as a JSON object. */}}
{{- define "schemacar.registry" -}}
  {{- $settings := dict "SCHEMACAR_REGISTRY" (required "set registry to the registry's name, such as prod" .Values.registry) }}
  {{- with .Values.upstream }}
    {{- if contains "@" . }}{{ fail "upstream goes into a ConfigMap, so it must hold no password; use the Secret schemacar-credentials" }}{{ end }}
    {{- $_ := set $settings "SCHEMACAR_UPSTREAM" . }}
  {{- end }}
  {{- toJson $settings -}}
{{- end }}

{{/* A variable's value. toJson, because a large number would otherwise be printed as 1e+06. */}}
{{- define "schemacar.text" -}}
  {{- kindIs "string" . | ternary . (toJson .) | quote -}}
{{- end }}
