{{/* A plain install must keep the names and the selector that version 0.1.0 gave it. Under an alias, .Chart.Name is the alias. */}}

{{/* Makes a text fit a Service's name. A hash keeps long ones apart. */}}
{{- define "epp.shorten" -}}
{{ if gt (len .) 63 }}{{ regexReplaceAll "[-.]+$" (trunc 54 .) "" }}-{{ sha256sum . | trunc 8 }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{/* An alias may have capitals and underscores. */}}
{{- define "epp.alias" -}}
{{ regexReplaceAll "([a-z0-9])([A-Z])" .Chart.Name "${1}-${2}" | lower | replace "_" "-" | trimAll "-" }}
{{- end }}

{{/* An alias that takes the full name of version 0.1.0 gets its selector too, since a Deployment's cannot change. */}}
{{- define "epp.appName" -}}
{{- $keepsName := eq (.Values.fullnameOverride | default "") (print .Release.Name "-epp") -}}
{{ include "epp.shorten" (.Values.nameOverride | default ($keepsName | ternary "epp" (include "epp.alias" .))) }}
{{- end }}

{{- define "epp.name" -}}
{{ .Values.fullnameOverride | default (include "epp.shorten" (print .Release.Name "-" (include "epp.appName" .))) }}
{{- end }}

{{/* Empty unless the objects are named <release>-epp, which only one picker of a release can be. */}}
{{- define "epp.hasPlainName" -}}
{{ if eq (include "epp.name" .) (print .Release.Name "-epp") }}true{{ end }}
{{- end }}

{{/* Empty unless this is an alias with names of its own. */}}
{{- define "epp.isAlias" -}}
{{ if and (ne .Chart.Name "epp") (not (include "epp.hasPlainName" .)) }}true{{ end }}
{{- end }}

{{/* No namespace or release has a colon in its name, so two installs cannot clash. */}}
{{- define "epp.clusterName" -}}
epp:{{ .Release.Namespace }}:{{ .Release.Name }}{{ if not (include "epp.hasPlainName" .) }}:{{ include "epp.name" . }}{{ end }}
{{- end }}

{{- define "epp.serviceAccountName" -}}
{{ (.Values.serviceAccount).name | default (include "epp.name" .) }}
{{- end }}

{{- define "epp.poolName" -}}
{{- $ofAlias := include "epp.shorten" (print .Release.Name "-" (include "epp.alias" .)) -}}
{{ .Values.pool.name | default (include "epp.isAlias" . | empty | ternary .Release.Name $ofAlias) }}
{{- end }}

{{/* Empty if the Lease is named after the pool, as the picker does by itself. */}}
{{- define "epp.namesLease" -}}
{{ or (include "epp.isFleet" .) (include "epp.isAlias" .) }}
{{- end }}

{{- define "epp.leaseName" -}}
epp-{{ .Release.Namespace }}-{{ include (include "epp.namesLease" . | empty | ternary "epp.poolName" "epp.name") . }}.llm-d.ai
{{- end }}

{{- define "epp.selector" -}}
app.kubernetes.io/name: {{ include "epp.appName" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- /* Two aliases may share a nameOverride if their full names differ. */}}
{{- if and .Values.nameOverride .Values.fullnameOverride (not (include "epp.hasPlainName" .)) }}
app.kubernetes.io/component: {{ .Values.fullnameOverride | quote }}
{{- end }}
{{- end }}
