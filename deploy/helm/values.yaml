# Required: the image that `make image` pushed.
image: ""

# Required: the registry's name, as given to `schemacar bundle pull --registry`.
registry: ""

# The registry's URL, or several with commas. Keep passwords in the Secret schemacar-credentials.
upstream: ""

# Where bundles come from: this folder, which is the ConfigMap schemacar-bundles, or oci://REF. Empty for none.
bundle: /etc/schemacar/bundles

# Where a bundle with no pins or states comes from, such as a mirror: pods work without it. If it is the only one, empty `bundle`.
optionalBundle: ""

# The PEM public keys that may sign bundles: --set-file trustedKeys=release.pub
trustedKeys: ""

# Any other flag of `schemacar serve`, as its variable. Pods read these when they start.
settings: {}
#  SCHEMACAR_BASIC_AUTH_FILE: /etc/schemacar/credentials/basic-auth
#  SCHEMACAR_LEND_CREDENTIALS: true # only for the clients that docs/clients.md names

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
