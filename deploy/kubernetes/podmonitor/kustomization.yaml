# Has the Prometheus Operator scrape every sidecar and the publisher in the namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - podmonitor.yaml
