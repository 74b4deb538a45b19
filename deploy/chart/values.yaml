# docs/reference/chart.md explains these values.

# Required: the image that you built. Without a tag or a digest, it gets the chart's appVersion as its tag.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The objects are named <release>-<name>. The name is the chart's, or its alias in an umbrella chart.
nameOverride: ""
fullnameOverride: ""

pool:
  # existing: serve an InferencePool that you manage, and that names the Service <release>-epp as its picker.
  # create:   make that InferencePool from matchLabels and targetPorts.
  # selector: watch the pods of matchLabels directly, with no CRDs, objectives or rewrites.
  mode: existing
  # Default: the release's name, or <release>-<alias> under an alias.
  name: ""
  # v1, or v1alpha2 of the group inference.networking.x-k8s.io.
  version: v1
  matchLabels: {}
  targetPorts: []
  # What the gateway does while the picker is down, for a pool that the chart creates: FailClose or FailOpen.
  failureMode: FailClose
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
  # By pool, the text of a config that replaces the one below.
  configs: {}

# The text of an EndpointPickerConfig, as from --set-file config=FILE. Empty: the built-in policy.
# A change is applied by a reload, and replaces no pod.
config: ""

# Before an upgrade, a Job checks the new flags and configs with the new image. If it fails, nothing is changed.
configCheck:
  enabled: true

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
    annotations: {}
  # The alerts of alerts.yaml, for this picker alone.
  prometheusRule:
    enabled: false
    labels: {}
    annotations: {}
    # The label matchers that find this picker's series. Default: the ServiceMonitor's, as in namespace="serving", job="llama-epp".
    matchers: ""

# A route from your Gateway to the InferencePool, or to the chart's Envoy if that is enabled.
httpRoute:
  enabled: false
  # Required, such as [{name: inference}].
  parentRefs: []
  hostnames: []
  # Default: every request.
  matches: []
  filters: []
  # Default: {request: 0s}, which is no limit, since an answer can stream for minutes.
  timeouts: {}
  labels: {}
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may reach the ext-proc ports and the chart's Envoy. Default: the pods of the release's namespace.
  gatewayFrom: []
  # The peers that may reach the metrics and the status page, with the same default.
  metricsFrom: []
  extraIngress: []
  # If there are any, all other outgoing traffic is denied.
  egress: []

# An Envoy in the picker's pod, for use without a gateway.
envoy:
  enabled: false
  image: envoyproxy/envoy:v1.40.2
  # "::" in an IPv6 cluster.
  address: 0.0.0.0
  port: 8080
  workers: 2
  # How much of each answer the picker sees: all, or first-token, which costs far less. See docs/reference/gateway.md.
  responses: all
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
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
extraInitContainers: []
extraContainers: []

serviceAccount:
  create: true
  # Default: the name of the other objects.
  name: ""
  labels: {}
  annotations: {}
service:
  labels: {}
  annotations: {}
commonLabels: {}
commonAnnotations: {}
deploymentLabels: {}
deploymentAnnotations: {}
revisionHistoryLimit: null

# The heap may grow to half the memory limit. docs/performance.md says how much traffic this suits.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# Each key replaces that of the containers' own: no privilege escalation, no capabilities and a read-only root.
securityContext: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
# A constraint without a labelSelector gets that of the picker's pods.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
