{{/* What the picker's pod shares with the pod that checks it before an upgrade. */}}

{{- define "epp.args" -}}
{{- $pool := .Values.pool -}}
{{- $ports := .Values.ports -}}
{{- if include "epp.isFleet" . }}
{{- with .Values.pools.names }}
- --pool-name={{ join "," . }},
{{- end }}
{{- with .Values.pools.selector }}
- {{ printf "--pool-selector=%s" . | quote }}
{{- end }}
{{- with .Values.pools.sharedPort }}
- --shared-port={{ . }}
{{- end }}
- --config-dir=/pools
{{- else }}
- --pool-name={{ include "epp.poolName" . }}
{{- end }}
- --pool-namespace={{ .Release.Namespace }}
{{- if eq $pool.mode "selector" }}
{{- $terms := list }}
{{- range $key, $value := $pool.matchLabels }}
{{- $terms = append $terms (printf "%s=%s" $key $value) }}
{{- end }}
- --endpoint-selector={{ join "," $terms }}
- --endpoint-target-ports={{ join "," $pool.targetPorts }}
{{- else }}
- --pool-group={{ include "epp.poolGroup" . }}
{{- end }}
{{- if $pool.splitEngineRanks }}
- --split-engine-ranks
{{- end }}
- --config-file=/config/config.yaml
- --config-optional
- --grpc-port={{ $ports.extProc }}
- --grpc-health-port={{ $ports.health }}
- --metrics-port={{ $ports.metrics }}
- --secure-serving={{ .Values.tls.enabled }}
{{- if .Values.tls.secretName }}
- --cert-path=/tls
{{- end }}
- --metrics-endpoint-auth={{ .Values.metrics.auth }}
{{- if include "epp.elects" . }}
- --ha-enable-leader-election
{{- if include "epp.namesLease" . }}
- --ha-lease-name={{ include "epp.leaseName" . }}
{{- end }}
{{- end }}
{{- if gt (int .Values.replicas) 1 }}
- --active-active={{ not .Values.leaderElection }}
{{- end }}
{{- with .Values.kvEvents.port }}
- --kv-events-port={{ . }}
{{- end }}
{{- with .Values.kvEvents.replayPort }}
- --kv-events-replay-port={{ . }}
{{- end }}
{{- with .Values.state.url }}
- {{ printf "--state-url=%s" . | quote }}
{{- end }}
{{- if .Values.state.passwordSecret }}
- --state-password-file=/state-password/password
{{- end }}
{{- if .Values.state.caSecret }}
- --state-ca-file=/state-ca/ca.crt
{{- end }}
- --drain-timeout={{ int .Values.drainSeconds }}s
- --v={{ int .Values.verbosity }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- define "epp.containerSecurity" -}}
{{- $own := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
{{- range $key, $value := .Values.securityContext }}{{ $_ := set $own $key $value }}{{ end -}}
securityContext:
  {{- toYaml $own | nindent 2 }}
{{- end }}

{{- define "epp.podSettings" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "epp.containerSettings" -}}
image: {{ include "epp.image" . | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - name: NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  {{- if include "epp.elects" . }}
  - name: POD_TEMPLATE_HASH
    valueFrom: {fieldRef: {fieldPath: "metadata.labels['pod-template-hash']"}}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.extraEnvFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{ include "epp.containerSecurity" . }}
{{- end }}

{{/* The Secrets of the state store by the name of their mount, as JSON. */}}
{{- define "epp.stateSecrets" -}}
{{- $secrets := dict -}}
{{- with .Values.state.passwordSecret }}{{ $_ := set $secrets "state-password" . }}{{ end -}}
{{- with .Values.state.caSecret }}{{ $_ := set $secrets "state-ca" . }}{{ end -}}
{{ toJson $secrets }}
{{- end }}

{{- define "epp.mounts" -}}
{{- range $mount, $_ := merge (include "epp.configFiles" . | fromJson) (include "epp.stateSecrets" . | fromJson) }}
- {name: {{ $mount }}, mountPath: /{{ $mount }}, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The volumes of those mounts, apart from the configs. */}}
{{- define "epp.volumes" -}}
{{- range $mount, $secret := include "epp.stateSecrets" . | fromJson }}
- {name: {{ $mount }}, secret: {secretName: {{ quote $secret }}}}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
