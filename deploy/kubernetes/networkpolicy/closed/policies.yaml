apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: schemacar-admin
spec:
  podSelector:
    matchLabels:
      schemacar/inject: "true"
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {protocol: TCP, port: 9081}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: schemacar-publisher
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: schemacar-publisher
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {protocol: TCP, port: 9081}
