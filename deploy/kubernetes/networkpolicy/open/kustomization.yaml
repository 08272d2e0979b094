# ../closed, with the applications' other ports left open to all. It is for a namespace
# that has no ingress policies: policies add up, so this one would undo theirs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../closed
patches:
  - target: {kind: NetworkPolicy, name: schemacar-admin}
    patch: |
      - op: add
        path: /spec/ingress/-
        value:
          ports:
            - {protocol: TCP, port: 1, endPort: 9080}
            - {protocol: TCP, port: 9082, endPort: 65535}
            - {protocol: UDP}
            - {protocol: SCTP}
