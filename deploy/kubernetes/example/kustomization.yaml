apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - app.yaml
  - ../publisher
  # - ../networkpolicy/open # or closed; see docs/deploy.md
components:
  - ../sidecar
  # - ../podmonitor # needs the Prometheus Operator
images:
  - name: schemacar
    newName: registry.example.com/schemacar
    newTag: v1
configMapGenerator:
  # Any flag of `schemacar serve`, as its variable. A change here rolls the pods.
  - name: schemacar
    literals:
      - SCHEMACAR_REGISTRY=prod
      - SCHEMACAR_UPSTREAM=https://schema-registry.example.com
      - SCHEMACAR_BASIC_AUTH_FILE=/etc/schemacar/credentials/basic-auth
      - SCHEMACAR_TRUST=/etc/schemacar/trust
      - SCHEMACAR_OPTIONAL_BUNDLE=/etc/schemacar/mirror
      # - SCHEMACAR_BUNDLE=/etc/schemacar/bundles # your own release; or oci://REF, or https://URL
      # - SCHEMACAR_LISTEN_SELF_SIGNED=/etc/schemacar/tls/localhost.crt # see docs/tls.md
