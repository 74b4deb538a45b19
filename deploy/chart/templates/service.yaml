apiVersion: v1
kind: Service
{{ include "epp.metadata" (list . (include "epp.name" .)) }}
spec:
  selector:
    {{- include "epp.selector" . | nindent 4 }}
  ports:
    - {name: grpc-ext-proc, port: {{ .Values.ports.extProc }}, appProtocol: http2}
    - {name: http-metrics, port: {{ .Values.ports.metrics }}}
    {{- if .Values.envoy.enabled }}
    - {name: http, port: {{ .Values.envoy.port }}}
    {{- end }}
