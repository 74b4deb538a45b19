apiVersion: v1
kind: Service
{{ include "epp.metadata" (list . (include "epp.name" .) .Values.service) }}
spec:
  selector:
    {{- include "epp.selector" . | nindent 4 }}
  ports:
    - {name: grpc-ext-proc, port: {{ .Values.ports.extProc }}, appProtocol: http2}
    {{- range include "epp.extProcPorts" . | splitList "," | rest }}
    - {name: grpc-{{ . }}, port: {{ . }}, appProtocol: http2}
    {{- end }}
    - {name: http-metrics, port: {{ .Values.ports.metrics }}}
    {{- if .Values.envoy.enabled }}
    - {name: http, port: {{ .Values.envoy.port }}}
    {{- end }}
