{{- if and .Values.podDisruptionBudget (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "epp.metadata" (list . (include "epp.name" .)) }}
spec:
  {{- if include "epp.elects" . }}
  # Only the leader counts as healthy, so a budget that kept any pod would never let its node drain.
  maxUnavailable: 100%
  {{- else }}
  maxUnavailable: 1
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "epp.selector" . | nindent 6 }}
{{- end }}
