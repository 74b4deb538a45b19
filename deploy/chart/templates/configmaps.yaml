{{- $name := include "epp.name" . -}}
{{- if .Values.config }}
---
apiVersion: v1
kind: ConfigMap
{{ include "epp.metadata" (list . $name) }}
data:
  {{- dict "config.yaml" .Values.config | toYaml | nindent 2 }}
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
