# Required: the image that you built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

pool:
  # existing: serve an InferencePool that you manage, and that names the Service <release>-epp as its picker.
  # create:   make that InferencePool from matchLabels and targetPorts.
  # selector: watch the pods of matchLabels directly, with no CRDs, objectives or rewrites.
  mode: existing
  # Default: the release's name.
  name: ""
  # v1, or v1alpha2 of the group inference.networking.x-k8s.io.
  version: v1
  matchLabels: {}
  targetPorts: []
  # Make an endpoint of each vLLM rank behind one port.
  splitEngineRanks: false

# Many InferencePools of your own in this one picker, instead of the pool above. See docs/tasks/pools.md.
pools:
  # Their names, or a selector of their labels such as team=search, or both.
  names: []
  selector: ""
  # The ports that they name in endpointPickerRef, besides ports.extProc. The Service gets these.
  ports: []
  # A port on which each request's model chooses its pool; 0 for none. It may be ports.extProc.
  sharedPort: 0
  # By pool, the text of a config that replaces the one below. A change needs no restart.
  configs: {}

# The text of an EndpointPickerConfig, as from --set-file config=FILE. Empty: the built-in policy.
config: ""

replicas: 1
# With several replicas, only the elected one is ready. If false, all serve: then set kvEvents or state.
leaderElection: true
# Made when there are several replicas.
podDisruptionBudget: true

# Rank 0's ports on every engine; 0 for none. With no config, they give the built-in policy the precise index.
kvEvents:
  port: 0
  replayPort: 0

# A Valkey or Redis of your own, through which replicas share load and placements. See docs/tasks/replicas.md.
state:
  # redis://host:port, or rediss:// for TLS.
  url: ""
  # A Secret with the key "password".
  passwordSecret: ""
  # A Secret with the key "ca.crt".
  caSecret: ""

# After SIGTERM, new requests are taken for drainSeconds. Open ones have the rest of the grace period.
drainSeconds: 30
terminationGracePeriodSeconds: 130

ports:
  extProc: 9002
  health: 9003
  metrics: 9090

# Of the ext-proc port.
tls:
  enabled: true
  # A kubernetes.io/tls Secret. Empty: a self-signed certificate.
  secretName: ""

metrics:
  # Ask for a bearer token. This needs a ClusterRole.
  auth: true
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}

# An Envoy in the picker's pod, for use without a gateway.
envoy:
  enabled: false
  image: envoyproxy/envoy:v1.36.2
  # "::" in an IPv6 cluster.
  address: 0.0.0.0
  port: 8080
  workers: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}

# For prefill/decode. With the decode pods' ServiceAccount, the chart grants it what the sidecar needs, and writes a patch
# for their Deployment into the ConfigMap <release>-epp-sidecar. See docs/tasks/disaggregation.md.
sidecar:
  serviceAccount: ""
  connector: nixlv2
  modelServerPort: 8200

verbosity: 2
extraArgs: []
extraEnv: []

# The heap may grow to half the memory limit. docs/performance.md says how much traffic this suits.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
