# Required: the image that `make image` pushed.
image: ""

# Required: the registry's name, as given to `--registry`.
registry: ""

# The registry's URL, or several with commas. Keep passwords in the Secret schemacar-credentials.
upstream: ""

# The namespaces whose labelled pods get the sidecar. They must exist. Default: the release's.
namespaces: []

# Sidecars serve HTTPS, as Azure's SDKs demand. Each container finds the certificate to trust at /etc/schemacar/tls/localhost.crt.
tls: false

# A publisher keeps a signed mirror of `upstream`, and every sidecar gets it as an optional bundle.
mirror:
  enabled: true
  # Empty for the ConfigMap schemacar-mirror in each namespace, which holds 1 MiB. Or oci://HOST/REPOSITORY:TAG.
  to: ""
  every: 30s
  # More flags of `schemacar bundle publish`.
  args: []
  #  - --exclude=test-*
  #  - --to=oci://oci.example.com/schemas/backup:prod # a copy that outlives the cluster
  # Empty has the first install make a key. Otherwise the public half of the Secret schemacar-mirror-key, which you make.
  publicKey: ""
  # The publisher's Secret in the release's namespace, and its variables where they differ from `settings`.
  credentialsSecret: schemacar-credentials
  settings: {}
  # With AKS workload identity, the client that the publisher signs in as.
  azureClientId: ""
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {cpu: "1", memory: 1Gi}
  goMemLimit: 800MiB

# The PEM public keys that may sign your own releases: --set-file trustedKeys=release.pub
trustedKeys: ""

# With trustedKeys, where those come from: this folder, which is the ConfigMap schemacar-bundles, oci://REF or https://URL. Empty for none.
bundle: /etc/schemacar/bundles

# Likewise for a bundle with no pins or states: pods work without it. If it is the only one, empty `bundle`.
optionalBundle: ""

# Any other flag of `schemacar serve`, as its variable. Pods read these when they start.
settings: {}
#  SCHEMACAR_BASIC_AUTH_FILE: /etc/schemacar/credentials/basic-auth
#  SCHEMACAR_LEND_CREDENTIALS: true # only for the clients that docs/clients.md names

# trustedKeys, bundle, optionalBundle and settings for one namespace: --set-file perNamespace.orders.trustedKeys=release.pub
perNamespace: {}

# Keep goMemLimit at about four fifths of the memory limit.
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {cpu: "1", memory: 256Mi}
goMemLimit: 200MiB

podMonitor:
  enabled: false # needs the Prometheus Operator
  labels: {} # what your Prometheus selects PodMonitors by

networkPolicy:
  # Who alone may reach the admin port, as the peers of a NetworkPolicy. Empty makes no policy.
  scrapers: []
  #  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # Required with scrapers, since a policy covers the whole pod. `open` admits all to the applications' ports, for namespaces
  # with no ingress policies. `closed` admits nobody else, for namespaces whose own policies admit that traffic.
  otherPorts: ""
