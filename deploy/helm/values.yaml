# Required: the image that `make image` pushed.
image: ""

# Required: the registry's name, as given to `schemacar bundle pull --registry`.
registry: ""

# The registry's URL, or several with commas. Keep passwords in the Secret schemacar-credentials.
upstream: ""

# Where bundles come from: this folder, which is the ConfigMap schemacar-bundles, or oci://REF. Empty for none.
bundle: /etc/schemacar/bundles

# The PEM public keys that may sign bundles: --set-file trustedKeys=release.pub
trustedKeys: ""

# Any other flag of `schemacar serve`, as its variable. Pods read these when they start.
settings: {}
#  SCHEMACAR_BASIC_AUTH_FILE: /etc/schemacar/credentials/basic-auth

# The namespaces whose labelled pods get the sidecar. They must exist. Default: the release's.
namespaces: []

# Keep goMemLimit at about four fifths of the memory limit.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {cpu: "1", memory: 256Mi}
goMemLimit: 200MiB

podMonitor:
  enabled: false # needs the Prometheus Operator
  labels: {} # what your Prometheus selects PodMonitors by
