apiVersion: v1
kind: Service
{{ include "epp.metadata" (list . (include "epp.name" .)) }}
spec:
  selector:
    {{- include "epp.selector" . | nindent 4 }}
  ports:
    - {name: grpc-ext-proc, port: {{ .Values.ports.extProc }}, appProtocol: http2}
    {{- with .Values.pools }}
    {{- range append (.ports | default list) (.sharedPort | default 0) | toStrings | uniq }}
    {{- if not (has (int .) (list 0 (int $.Values.ports.extProc))) }}
    - {name: grpc-{{ . }}, port: {{ . }}, appProtocol: http2}
    {{- end }}
    {{- end }}
    {{- end }}
    - {name: http-metrics, port: {{ .Values.ports.metrics }}}
    {{- if .Values.envoy.enabled }}
    - {name: http, port: {{ .Values.envoy.port }}}
    {{- end }}
