{{/*
"helm upgrade --reuse-values" brings none of this version's defaults. So every template reads a value that 0.1.0 lacked
as if it might be absent, as in (.Values.networkPolicy).enabled, and repeats its default.
*/}}

{{- define "epp.poolGroup" -}}
inference.networking.{{ eq .Values.pool.version "v1" | ternary "k8s.io" "x-k8s.io" }}
{{- end }}

{{/* Empty with one pool. */}}
{{- define "epp.isFleet" -}}
{{ with .Values.pools }}{{ if or .names .selector }}true{{ end }}{{ end }}
{{- end }}

{{/* Empty without election. */}}
{{- define "epp.elects" -}}
{{ if and .Values.leaderElection (gt (int .Values.replicas) 1) }}true{{ end }}
{{- end }}

{{/* Empty if the chart makes no ServiceAccount for the picker. */}}
{{- define "epp.createsAccount" -}}
{{ if dig "create" true (.Values.serviceAccount | default dict) }}true{{ end }}
{{- end }}

{{/* A colon after the last slash starts a tag or a digest. An earlier one is a registry's port. */}}
{{- define "epp.image" -}}
{{- $image := required "set image to the one that you built, as docs/tasks/image.md shows" .Values.image -}}
{{ $image }}{{ if not (contains ":" (base $image)) }}:{{ .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* The ports on which gateways ask the picker, with commas. */}}
{{- define "epp.extProcPorts" -}}
{{- $ports := concat (list .Values.ports.extProc) ((.Values.pools).ports | default list) (list (.Values.pools).sharedPort) -}}
{{ compact $ports | toStrings | uniq | join "," }}
{{- end }}

{{/* The files of the mounts "config" and "pools", as JSON. A last line without its break would pass for a file cut short. */}}
{{- define "epp.configFiles" -}}
{{- $files := dict "config" dict -}}
{{- with .Values.config }}{{ $_ := set $files.config "config.yaml" (print (trimSuffix "\n" .) "\n") }}{{ end -}}
{{- if include "epp.isFleet" . -}}
  {{- $_ := set $files "pools" dict -}}
  {{- range $pool, $text := .Values.pools.configs -}}
    {{- $_ := set $files.pools (print $pool ".yaml") (print (trimSuffix "\n" $text) "\n") -}}
  {{- end -}}
{{- end -}}
{{ toJson $files }}
{{- end }}

{{/* Takes (list $ labels). */}}
{{- define "epp.labels" -}}
{{- $root := first . -}}
{{- $labels := include "epp.selector" $root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{ merge $labels (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* Takes (list $ name), or (list $ name more), where more may have labels and annotations. */}}
{{- define "epp.metadata" -}}
{{- $root := first . -}}
{{- $more := rest (rest .) | first | default dict -}}
{{- $versions := dict "helm.sh/chart" (print "epp-" $root.Chart.Version | replace "+" "_") "app.kubernetes.io/version" $root.Chart.AppVersion -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- if not $more.isClusterWide }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "epp.labels" (list $root (merge $versions ($more.labels | default dict))) | nindent 4 }}
  {{- with merge dict ($more.annotations | default dict) ($root.Values.commonAnnotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A ClusterRoleBinding, then a ClusterRole up to its rules. Takes (list $ purpose account). */}}
{{- define "epp.clusterGrant" -}}
{{- $root := index . 0 -}}
{{- $name := printf "%s:%s" (include "epp.clusterName" $root) (index . 1) -}}
{{- $metadata := include "epp.metadata" (list $root $name (dict "isClusterWide" true)) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 2 | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $metadata }}
{{- end }}
