{{- define "epp.name" -}}
{{ .Release.Name }}-epp
{{- end }}

{{/* No namespace or release has a colon in its name, so two installs cannot clash. */}}
{{- define "epp.clusterName" -}}
epp:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end }}

{{- define "epp.poolName" -}}
{{ .Values.pool.name | default .Release.Name }}
{{- end }}

{{- define "epp.poolGroup" -}}
inference.networking.{{ eq .Values.pool.version "v1" | ternary "k8s.io" "x-k8s.io" }}
{{- end }}

{{/* Empty with one pool. An upgrade that reuses older values has no "pools" at all. */}}
{{- define "epp.isFleet" -}}
{{ with .Values.pools }}{{ if or .names .selector }}true{{ end }}{{ end }}
{{- end }}

{{- define "epp.leaseName" -}}
epp-{{ .Release.Namespace }}-{{ include (include "epp.isFleet" . | empty | ternary "epp.poolName" "epp.name") . }}.llm-d.ai
{{- end }}

{{/* Empty without election. */}}
{{- define "epp.elects" -}}
{{ if and .Values.leaderElection (gt (int .Values.replicas) 1) }}true{{ end }}
{{- end }}

{{- define "epp.selector" -}}
app.kubernetes.io/name: epp
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "epp.labels" -}}
{{ include "epp.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ name). */}}
{{- define "epp.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ last . | quote }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "epp.labels" $root | nindent 4 }}
{{- end }}

{{- define "epp.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A ClusterRoleBinding, then a ClusterRole up to its rules. Takes (list $ purpose account). */}}
{{- define "epp.clusterGrant" -}}
{{- $root := index . 0 -}}
{{- $name := printf "%s:%s" (include "epp.clusterName" $root) (index . 1) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "epp.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 2 }}
    namespace: {{ $root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "epp.labels" $root | nindent 4 }}
{{- end }}
