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

{{- if and (eq (.pool.failureMode | default "") "FailOpen") (ne .pool.mode "create") }}
  {{- fail "pool.failureMode needs pool.mode=create; set it in the InferencePool that you manage" }}
{{- end }}

{{- if not (dig "enabled" true .AsMap) }}
  {{- fail "enabled=false has no effect unless an umbrella chart names it as this dependency's condition" }}
{{- end }}

{{- if not (include "epp.createsAccount" $) }}
  {{- if or (not .serviceAccount.name) .serviceAccount.annotations .serviceAccount.labels }}
    {{- fail "serviceAccount.create=false needs serviceAccount.name, and takes no annotations or labels" }}
  {{- end }}
{{- end }}

{{- range $value := list "podLabels" "commonLabels" }}
  {{- range $label, $_ := include "epp.selector" $ | fromYaml }}
    {{- if hasKey (get $.Values $value | default dict) $label }}
      {{- fail (printf "%s: %s selects the picker's pods, and cannot be set" $value $label) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range .extraVolumes }}
  {{- if has .name (list "config" "pools" "last-good" "tls" "envoy" "state-password" "state-ca") }}
    {{- fail (printf "extraVolumes: the chart uses the name %s itself" .name) }}
  {{- end }}
{{- end }}

{{- /* Version 0.1.0 ignored an alias, and put no helm.sh/chart label on its objects. */}}
{{- if and $.Release.IsUpgrade (include "epp.isAlias" $) (not .nameOverride) (not .fullnameOverride) }}
  {{- $old := (lookup "apps/v1" "Deployment" $.Release.Namespace (print $.Release.Name "-epp")).metadata }}
  {{- if and $old (not (hasKey ($old.labels | default dict) "helm.sh/chart")) }}
    {{- fail (printf "the alias %s now names its objects, so this upgrade would remove the picker %s; set nameOverride=epp to keep it, under one alias only, or nameOverride=%s to go ahead" $.Chart.Name $old.name (include "epp.alias" $)) }}
  {{- end }}
{{- end }}

{{- if and .sidecar.serviceAccount (eq .pool.mode "selector") }}
  {{- fail "the sidecar reads an InferencePool, and pool.mode=selector has none" }}
{{- end }}

{{- if and (eq (.envoy.responses | default "") "first-token") (not .envoy.enabled) }}
  {{- fail "envoy.responses needs envoy.enabled=true; a gateway of your own takes the filters of config/envoy-first-token.yaml" }}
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
  {{- range $pool, $_ := $pools.configs }}
    {{- if not (or $pools.selector (has $pool $pools.names)) }}
      {{- fail (printf "pools.configs.%s is for a pool that pools.names does not list" $pool) }}
    {{- end }}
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
  "config-optional" "config" "last-good-config-dir" "config"
  "ha-enable-leader-election" "leaderElection" "metrics-endpoint-auth" "metrics.auth" "drain-timeout" "drainSeconds" }}
{{- range .extraArgs }}
  {{- $flag := regexFind "^--?[-a-z]+" . }}
  {{- with get $valueOf (trimAll "-" $flag) }}
    {{- fail (printf "extraArgs: %s is set by the chart; use %s" $flag .) }}
  {{- end }}
{{- end }}

{{- end }}
