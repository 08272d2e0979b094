{{- $pod := include "schemacar.pod" . | fromYaml }}
{{- $version := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" | ternary "v1" "v1beta1" }}
{{- /* A policy has no namespace, and two releases in different ones may share a name. */}}
{{- $name := printf "%s.%s" .Release.Name .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ include "schemacar.namespaces" . }}
    objectSelector:
      matchLabels:
        schemacar/inject: "true"
  matchConditions:
    - name: has-no-sidecar
      expression: '!(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c, c.name == "schemacar")'
  mutations:
    {{- if .Values.tls }}
    # A workload cannot mount the certificate itself, since its template lacks the volume.
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: |
          Object{spec: Object.spec{
            {{- range list "initContainers" "containers" }}
            {{ . }}: object.spec.?{{ . }}.orValue([]).map(c, Object.spec.{{ . }}{name: c.name, volumeMounts: [
              Object.spec.{{ . }}.volumeMounts{name: "schemacar-tls", mountPath: "/etc/schemacar/tls", readOnly: true}
            ]}),
            {{- end }}
          }}
    {{- end }}
    # JSONPatch, because an ApplyConfiguration may not set args. The sidecar goes first, so that init containers can use it.
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) + [
            JSONPatch{op: "add", path: "/spec/initContainers/0", value: {{ include "schemacar.cel" (first $pod.initContainers) }}},
            {{- range $pod.volumes }}
            JSONPatch{op: "add", path: "/spec/volumes/-", value: {{ include "schemacar.cel" . }}},
            {{- end }}
          ]
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
