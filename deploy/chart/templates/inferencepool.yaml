{{- $pool := .Values.pool -}}
{{- $failureMode := $pool.failureMode | default "FailClose" -}}
{{- if eq $pool.mode "create" }}
apiVersion: {{ include "epp.poolGroup" . }}/{{ $pool.version }}
kind: InferencePool
{{ include "epp.metadata" (list . (include "epp.poolName" .)) }}
spec:
  {{- if eq $pool.version "v1" }}
  selector:
    matchLabels:
      {{- toYaml $pool.matchLabels | nindent 6 }}
  targetPorts:
    {{- range $pool.targetPorts }}
    - number: {{ . }}
    {{- end }}
  endpointPickerRef:
    name: {{ include "epp.name" . }}
    port: {number: {{ .Values.ports.extProc }}}
    failureMode: {{ $failureMode }}
  {{- else }}
  selector:
    {{- toYaml $pool.matchLabels | nindent 4 }}
  targetPortNumber: {{ first $pool.targetPorts }}
  extensionRef:
    name: {{ include "epp.name" . }}
    portNumber: {{ .Values.ports.extProc }}
    failureMode: {{ $failureMode }}
  {{- end }}
{{- end }}
