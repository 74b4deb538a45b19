{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $ownNamespace := list (dict "podSelector" dict) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "epp.metadata" (list . (include "epp.name" .)) }}
spec:
  podSelector:
    matchLabels:
      {{- include "epp.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - from: {{ $policy.gatewayFrom | default $ownNamespace | toJson }}
      ports:
        {{- range include "epp.extProcPorts" . | splitList "," }}
        - port: {{ . }}
        {{- end }}
        {{- if .Values.envoy.enabled }}
        - port: {{ .Values.envoy.port }}
        {{- end }}
    - from: {{ $policy.metricsFrom | default $ownNamespace | toJson }}
      ports:
        - port: {{ .Values.ports.metrics }}
    # This port tells only whether the picker is ready, and some cloud load balancers probe it from outside the cluster.
    - ports:
        - port: {{ .Values.ports.health }}
    {{- with $policy.extraIngress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
