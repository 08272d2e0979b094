# The ConfigMap has no data here, so an apply leaves what the publisher wrote.
# The role lacks create, which Kubernetes cannot limit to one name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: schemacar-mirror
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: schemacar-publisher
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: schemacar-publisher
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [schemacar-mirror], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: schemacar-publisher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: schemacar-publisher}
subjects:
  - {kind: ServiceAccount, name: schemacar-publisher}
