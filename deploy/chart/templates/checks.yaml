{{- /* Values that pass the schema one by one, but not together. This file renders nothing. */}}
{{- with .Values }}

{{- if eq .pool.mode "existing" }}
  {{- if or .pool.matchLabels .pool.targetPorts }}
    {{- fail "pool.matchLabels and pool.targetPorts have no effect on an existing pool; set pool.mode to create or selector" }}
  {{- end }}
{{- else if not (and .pool.matchLabels .pool.targetPorts) }}
  {{- fail (printf "pool.mode=%s needs pool.matchLabels and pool.targetPorts" .pool.mode) }}
{{- end }}

{{- if eq .pool.version "v1alpha2" }}
  {{- if eq .pool.mode "selector" }}
    {{- fail "pool.version has no effect with pool.mode=selector, which reads no InferencePool" }}
  {{- else if gt (len .pool.targetPorts) 1 }}
    {{- fail "a v1alpha2 pool has one port; shorten pool.targetPorts or set pool.version=v1" }}
  {{- end }}
{{- end }}

{{- if and .sidecar.serviceAccount (eq .pool.mode "selector") }}
  {{- fail "the sidecar reads an InferencePool, and pool.mode=selector has none" }}
{{- end }}

{{- if and .tls.secretName (not .tls.enabled) }}
  {{- fail "tls.secretName needs tls.enabled=true" }}
{{- end }}

{{- if and (or .state.passwordSecret .state.caSecret) (not .state.url) }}
  {{- fail "state.passwordSecret and state.caSecret need state.url" }}
{{- end }}

{{- if and .state.caSecret (not (hasPrefix "rediss://" .state.url)) }}
  {{- fail "state.caSecret needs a rediss:// state.url" }}
{{- end }}

{{- if le (int .terminationGracePeriodSeconds) (int .drainSeconds) }}
  {{- fail "terminationGracePeriodSeconds must exceed drainSeconds, or the picker is killed while it takes requests" }}
{{- end }}

{{- $ports := list (int .ports.extProc) (int .ports.health) (int .ports.metrics) }}
{{- if .envoy.enabled }}
  {{- $ports = append $ports (int .envoy.port) }}
{{- end }}
{{- if ne (len $ports) (len (uniq $ports)) }}
  {{- fail "ports.extProc, ports.health, ports.metrics and envoy.port must differ" }}
{{- end }}

{{- $pools := .pools | default dict }}
{{- if include "epp.isFleet" $ }}
  {{- if or (ne .pool.mode "existing") .pool.name .sidecar.serviceAccount }}
    {{- fail "pools.names and pools.selector serve existing pools; leave out pool.mode, pool.name and sidecar" }}
  {{- end }}
  {{- if and .envoy.enabled (ne (int $pools.sharedPort) (int .ports.extProc)) }}
    {{- fail "the chart's Envoy asks one port for all pools; set pools.sharedPort to ports.extProc" }}
  {{- end }}
  {{- range append ($pools.ports | default list) $pools.sharedPort }}
    {{- if has (int .) (rest $ports) }}
      {{- fail "pools.ports and pools.sharedPort must differ from ports.health, ports.metrics and envoy.port" }}
    {{- end }}
  {{- end }}
{{- else if or $pools.ports $pools.sharedPort $pools.configs }}
  {{- fail "pools.ports, pools.sharedPort and pools.configs need pools.names or pools.selector" }}
{{- end }}

{{- /* The RBAC, probes, mounts or grace period follow these values, and would not follow the flags. */}}
{{- $valueOf := dict
  "pool-name" "pool.name" "pool-group" "pool.version" "pool-namespace" "the release's namespace"
  "endpoint-selector" "pool.matchLabels" "endpoint-target-ports" "pool.targetPorts"
  "pool-selector" "pools.selector" "shared-port" "pools.sharedPort" "config-dir" "pools.configs"
  "ha-lease-name" "leaderElection"
  "grpc-port" "ports.extProc" "grpc-health-port" "ports.health" "metrics-port" "ports.metrics"
  "secure-serving" "tls.enabled" "cert-path" "tls.secretName" "config-file" "config"
  "ha-enable-leader-election" "leaderElection" "metrics-endpoint-auth" "metrics.auth" "drain-timeout" "drainSeconds" }}
{{- range .extraArgs }}
  {{- $flag := regexFind "^--?[-a-z]+" . }}
  {{- with get $valueOf (trimAll "-" $flag) }}
    {{- fail (printf "extraArgs: %s is set by the chart; use %s" $flag .) }}
  {{- end }}
{{- end }}

{{- end }}
