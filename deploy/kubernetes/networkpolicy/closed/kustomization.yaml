# Lets the namespace `monitoring` reach the admin ports, and opens nothing else. It is for a namespace whose own
# policies admit the applications' traffic: a pod that any policy selects takes only what some policy allows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policies.yaml
