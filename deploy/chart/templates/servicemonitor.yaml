{{- $monitor := .Values.metrics.serviceMonitor -}}
{{- $reader := print (include "epp.name" .) "-metrics" -}}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "epp.metadata" (list . (include "epp.name" .) $monitor) }}
spec:
  selector:
    matchLabels:
      {{- include "epp.selector" . | nindent 6 }}
  endpoints:
    - port: http-metrics
      interval: {{ $monitor.interval }}
      {{- if .Values.metrics.auth }}
      authorization:
        credentials: {name: {{ $reader }}, key: token}
      {{- end }}
{{- if .Values.metrics.auth }}
---
# The token travels over plain HTTP, so it is that of an account that may only read metrics.
apiVersion: v1
kind: ServiceAccount
{{ include "epp.metadata" (list . $reader) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
{{ include "epp.metadata" (list . $reader (dict "annotations" (dict "kubernetes.io/service-account.name" $reader))) }}
---
{{ include "epp.clusterGrant" (list . "read-metrics" $reader) }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
{{- end }}
