# Keeps a signed mirror of the registry in the ConfigMap schemacar-mirror, for the sidecars of this namespace.
# It reads the ConfigMap schemacar and the Secret schemacar-mirror-key; docs/deploy.md makes both.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - mirror.yaml
  - publisher.yaml
