{{- /* The pods' checksum leaves this out, so that a change for one pool does not restart the picker of all. */}}
{{- if include "epp.isFleet" . }}
{{- $files := dict }}
{{- range $pool, $text := .Values.pools.configs }}
  {{- $_ := set $files (print $pool ".yaml") $text }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "epp.metadata" (list . (print (include "epp.name" .) "-pools")) }}
data:
  {{- toYaml $files | nindent 2 }}
{{- end }}
