{{- /* The key and all that holds it are in one file, so that it is made once. */}}
{{- $key := dict }}
{{- if include "schemacar.mirrors" . }}{{ $key = include "schemacar.mirrorKey" . | fromJson }}{{ end }}
{{- if $key.private }}
# As a hook it is no part of the release, so no upgrade, rollback or uninstall touches it.
apiVersion: v1
kind: Secret
metadata:
  name: schemacar-mirror-key
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data:
  mirror.key: {{ b64enc $key.private }}
  mirror.pub: {{ b64enc $key.public }}
{{- end }}

{{- $namespaces := include "schemacar.namespaces" . | fromJsonArray }}
{{- $teams := .Values.perNamespace | default dict }}
{{- range keys $teams }}
  {{- if not (has . $namespaces) }}{{ fail (printf "perNamespace names %s, which is not in namespaces" .) }}{{ end }}
{{- end }}
{{- range $namespace := $namespaces }}
  {{- $own := mergeOverwrite (pick $.Values "bundle" "optionalBundle" "trustedKeys" "settings" | deepCopy) (get $teams $namespace | default dict) }}
  {{- $bundle := $own.bundle }}
  {{- if and (not $own.trustedKeys) (eq (toString $bundle) "/etc/schemacar/bundles") }}{{ $bundle = "" }}{{ end }}
  {{- if not (or $.Values.upstream $bundle) }}{{ fail "set upstream, bundle or both; a bundle needs trustedKeys" }}{{ end }}
  {{- if or $bundle $own.optionalBundle }}
    {{- $_ := required "a bundle needs its public key: --set-file trustedKeys=release.pub" $own.trustedKeys }}
  {{- end }}
  {{- if contains "PRIVATE KEY" ($own.trustedKeys | default "") }}{{ fail "trustedKeys holds a private key; give the .pub file" }}{{ end }}
  {{- $optional := list $own.optionalBundle }}
  {{- if $key }}{{ $optional = append $optional ($.Values.mirror.to | default "/etc/schemacar/mirror") }}{{ end }}

  {{- $settings := include "schemacar.registry" $ | fromJson }}
  {{- if $.Values.tls }}{{ $_ := set $settings "SCHEMACAR_LISTEN_SELF_SIGNED" "/etc/schemacar/tls/localhost.crt" }}{{ end }}
  {{- range $name, $source := dict "SCHEMACAR_BUNDLE" $bundle "SCHEMACAR_OPTIONAL_BUNDLE" (compact $optional | join ",") }}
    {{- if $source }}
      {{- if regexMatch "://[^/]*@" $source }}{{ fail "a bundle's URL goes into a ConfigMap, so it must hold no password" }}{{ end }}
      {{- $_ := merge $settings (dict $name $source "SCHEMACAR_TRUST" "/etc/schemacar/trust") }}
    {{- end }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: schemacar
  namespace: {{ quote $namespace }}
data:
  {{- range $name, $value := merge $settings ($own.settings | default dict) }}
  {{ $name }}: {{ include "schemacar.text" $value }}
  {{- end }}
{{- if or $own.trustedKeys $key }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: schemacar-trust
  namespace: {{ quote $namespace }}
data:
  {{- with $own.trustedKeys }}
  trusted.pub: {{ quote . }}
  {{- end }}
  {{- with $key.public }}
  mirror.pub: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
