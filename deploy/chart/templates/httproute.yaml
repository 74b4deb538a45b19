{{- if (.Values.httpRoute).enabled }}
{{- $route := .Values.httpRoute }}
{{- if not $route.parentRefs }}
  {{- fail "httpRoute.enabled needs httpRoute.parentRefs, which name your Gateway" }}
{{- end }}
{{- if and (not .Values.envoy.enabled) (or (include "epp.isFleet" .) (eq .Values.pool.mode "selector")) }}
  {{- fail "httpRoute leads to one InferencePool or to the chart's Envoy; set envoy.enabled, or write a route for each pool" }}
{{- end }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "epp.metadata" (list . (include "epp.name" .) $route) }}
spec:
  parentRefs: {{ toJson $route.parentRefs }}
  {{- with $route.hostnames }}
  hostnames: {{ toJson . }}
  {{- end }}
  rules:
    - backendRefs:
        {{- if .Values.envoy.enabled }}
        - {name: {{ include "epp.name" . }}, port: {{ .Values.envoy.port }}}
        {{- else }}
        - {group: {{ include "epp.poolGroup" . }}, kind: InferencePool, name: {{ include "epp.poolName" . | quote }}}
        {{- end }}
      timeouts: {{ $route.timeouts | default (dict "request" "0s") | toJson }}
      {{- with $route.matches }}
      matches: {{ toJson . }}
      {{- end }}
      {{- with $route.filters }}
      filters: {{ toJson . }}
      {{- end }}
{{- end }}
