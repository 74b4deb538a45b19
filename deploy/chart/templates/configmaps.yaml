{{- $name := include "epp.name" . -}}
{{- /* An empty one is mounted too, so that the first config arrives by a reload like any other. */}}
{{- range $mount, $files := include "epp.configFiles" . | fromJson }}
---
apiVersion: v1
kind: ConfigMap
{{ include "epp.metadata" (list $ (eq $mount "config" | ternary $name (print $name "-" $mount))) }}
{{- with $files }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.envoy.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "epp.metadata" (list . (print $name "-envoy")) }}
data:
  envoy.yaml: |
    {{- tpl (.Files.Get "envoy.yaml") . | trim | nindent 4 }}
{{- end }}
