# Adds schemacar to every workload that has the label schemacar/inject: "true".
# ../example shows how to use it, and docs/deploy.md describes what it reads.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: workload.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: schemacar/inject=true
  - path: cronjob.yaml
    target:
      kind: CronJob
      labelSelector: schemacar/inject=true
