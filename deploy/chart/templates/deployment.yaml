{{- $name := include "epp.name" . -}}
{{- $ports := .Values.ports -}}
{{- /* The picker reloads its configs, so only what it cannot reload replaces the pods: Envoy's config, and discovery from a file. */ -}}
{{- $readOnce := list -}}
{{- if .Values.envoy.enabled }}{{ $readOnce = append $readOnce (tpl (.Files.Get "envoy.yaml") .) }}{{ end -}}
{{- range include "epp.configFiles" . | fromJson }}{{ range . -}}
  {{- if regexMatch "(?m)^[^#]*file-discovery" . }}{{ $readOnce = append $readOnce . }}{{ end -}}
{{- end }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "epp.metadata" (list . $name (dict "labels" .Values.deploymentLabels "annotations" .Values.deploymentAnnotations)) }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not (kindIs "invalid" .Values.revisionHistoryLimit) }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  {{- end }}
  {{- if include "epp.elects" . }}
  # The old leader stays until a new pod is ready, which a standby is while a pod of another template leads.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: {{ sub .Values.replicas 1 }}, maxSurge: 100%}
  # This value means no deadline. Standbys are never available, so any other would be reported as missed.
  progressDeadlineSeconds: 2147483647
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "epp.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "epp.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- $checksum := dict "checksum/config" (toJson $readOnce | sha256sum) }}
      annotations:
        {{- merge dict (.Values.podAnnotations | default dict) $checksum | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "epp.serviceAccountName" . | quote }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- include "epp.podSettings" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- $own := dict "labelSelector" (dict "matchLabels" (include "epp.selector" $ | fromYaml)) }}
        - {{ hasKey . "labelSelector" | ternary . (merge $own .) | toJson }}
        {{- end }}
      {{- end }}
      {{- if or .Values.envoy.enabled .Values.extraInitContainers }}
      initContainers:
        {{- with .Values.extraInitContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      {{- if .Values.envoy.enabled }}
        - name: envoy
          # This makes it a sidecar, which is stopped only after the picker has drained and exited.
          restartPolicy: Always
          image: {{ .Values.envoy.image | quote }}
          command: [envoy]
          args: [--config-path, /config/envoy.yaml, --concurrency, "{{ .Values.envoy.workers }}", --disable-hot-restart]
          ports:
            - {name: http, containerPort: {{ .Values.envoy.port }}}
          readinessProbe:
            tcpSocket: {port: {{ .Values.envoy.port }}}
            periodSeconds: 2
          resources:
            {{- toYaml .Values.envoy.resources | nindent 12 }}
          {{- include "epp.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: envoy, mountPath: /config, readOnly: true}
      {{- end }}
      containers:
        - name: epp
          args:
            - --last-good-config-dir=/last-good
            {{- include "epp.args" . | trim | nindent 12 }}
          {{- include "epp.containerSettings" . | nindent 10 }}
          ports:
            - {name: grpc-ext-proc, containerPort: {{ $ports.extProc }}}
            - {name: grpc-health, containerPort: {{ $ports.health }}}
            - {name: http-metrics, containerPort: {{ $ports.metrics }}}
          # Not readiness: a standby has started, too.
          startupProbe:
            grpc: {port: {{ $ports.health }}, service: liveness}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            grpc: {port: {{ $ports.health }}, service: liveness}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: {{ $ports.health }}, service: readiness}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: last-good, mountPath: /last-good}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- include "epp.mounts" . | trim | nindent 12 }}
        {{- with .Values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        # This outlasts a restart of the container. In memory, it does not keep the cluster autoscaler from removing the node.
        - {name: last-good, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if include "epp.isFleet" . }}
        - {name: pools, configMap: {name: {{ $name }}-pools}}
        {{- end }}
        {{- with .Values.tls.secretName }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if .Values.envoy.enabled }}
        - {name: envoy, configMap: {name: {{ $name }}-envoy}}
        {{- end }}
        {{- include "epp.volumes" . | indent 8 }}
