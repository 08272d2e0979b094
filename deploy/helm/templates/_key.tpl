{{/*
The PEM public key of an Ed25519 private one. Helm has no function for that, but a certificate holds it:
the 32 bytes after the fixed header of such a key.
*/}}
{{- define "schemacar.publicKey" -}}
  {{- $header := b64dec "MCowBQYDK2VwAyEA" }}
  {{- $certificate := regexReplaceAll "-----[A-Z ]+-----|\\s" (genSelfSignedCertWithKey "mirror" nil nil 1 .).Cert "" | b64dec }}
  {{- $key := index (splitList $header $certificate) 1 | trunc 32 }}
  {{- printf "-----BEGIN PUBLIC KEY-----\n%s\n-----END PUBLIC KEY-----\n" (print $header $key | b64enc) -}}
{{- end }}

{{/* As JSON: `public`, the keys that pods trust for the mirror, and `private` if this is the first install. */}}
{{- define "schemacar.mirrorKey" -}}
  {{- $key := dict "public" .Values.mirror.publicKey }}
  {{- if not $key.public }}
    {{- $secret := lookup "v1" "Secret" .Release.Namespace "schemacar-mirror-key" }}
    {{- if $secret }}
      {{- $_ := required "the Secret schemacar-mirror-key needs mirror.key and mirror.pub, as `schemacar keygen --out mirror` writes them" (index $secret.data "mirror.pub") }}
      {{- $public := list }}
      {{- range $name, $value := $secret.data }}
        {{- if hasSuffix ".pub" $name }}{{ $public = append $public (b64dec $value) }}{{ end }}
      {{- end }}
      {{- $key = dict "public" (join "\n" $public) }}
    {{- else if not (lookup "v1" "Namespace" "" "kube-system") }}
      {{- fail "Helm cannot see the cluster, as in `helm template` or Argo CD, so each run would make another key for the mirror. Create the Secret schemacar-mirror-key and give --set-file mirror.publicKey=mirror.pub, or set mirror.enabled=false" }}
    {{- else if or (lookup "v1" "ConfigMap" .Release.Namespace "schemacar-mirror").binaryData (lookup "apps/v1" "Deployment" .Release.Namespace "schemacar-publisher") }}
      {{- fail "the Secret schemacar-mirror-key is gone, and with a new key pods would drop the mirror. Create it again: \"The mirror's key\" in docs/deploy.md says how" }}
    {{- else }}
      {{- $private := genPrivateKey "ed25519" }}
      {{- $key = dict "private" $private "public" (include "schemacar.publicKey" $private) }}
    {{- end }}
  {{- end }}
  {{- if contains "PRIVATE KEY" $key.public }}{{ fail "the mirror's public key is a private key; give the .pub file" }}{{ end }}
  {{- toJson $key -}}
{{- end }}
