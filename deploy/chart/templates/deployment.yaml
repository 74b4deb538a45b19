{{- $name := include "epp.name" . -}}
{{- $pool := .Values.pool -}}
{{- $ports := .Values.ports -}}
{{- $isFleet := include "epp.isFleet" . -}}
{{- $secrets := dict -}}
{{- range $mount, $secret := dict "tls" .Values.tls.secretName "state-password" .Values.state.passwordSecret "state-ca" .Values.state.caSecret -}}
{{- if $secret }}{{ $_ := set $secrets $mount $secret }}{{ end -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "epp.metadata" (list . $name) }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if include "epp.elects" . }}
  # No new pod is ready until the old leader has gone, so a rollout must not wait for one.
  # Recreate would end too, but starts no pod until the old ones have drained.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 100%, maxSurge: 100%}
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
        {{- include "epp.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmaps.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if .Values.envoy.enabled }}
      initContainers:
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
          image: {{ required "set image to the one that you built from deploy/Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            {{- if $isFleet }}
            {{- with .Values.pools.names }}
            - --pool-name={{ join "," . }},
            {{- end }}
            {{- with .Values.pools.selector }}
            - {{ printf "--pool-selector=%s" . | quote }}
            {{- end }}
            {{- with .Values.pools.sharedPort }}
            - --shared-port={{ . }}
            {{- end }}
            {{- if include "epp.elects" . }}
            - --ha-lease-name={{ include "epp.leaseName" . }}
            {{- end }}
            - --config-dir=/pools
            {{- else }}
            - --pool-name={{ include "epp.poolName" . }}
            {{- end }}
            - --pool-namespace={{ .Release.Namespace }}
            {{- if eq $pool.mode "selector" }}
            {{- $terms := list }}
            {{- range $key, $value := $pool.matchLabels }}
            {{- $terms = append $terms (printf "%s=%s" $key $value) }}
            {{- end }}
            - --endpoint-selector={{ join "," $terms }}
            - --endpoint-target-ports={{ join "," $pool.targetPorts }}
            {{- else }}
            - --pool-group={{ include "epp.poolGroup" . }}
            {{- end }}
            {{- if $pool.splitEngineRanks }}
            - --split-engine-ranks
            {{- end }}
            {{- if .Values.config }}
            - --config-file=/config/config.yaml
            {{- end }}
            - --grpc-port={{ $ports.extProc }}
            - --grpc-health-port={{ $ports.health }}
            - --metrics-port={{ $ports.metrics }}
            - --secure-serving={{ .Values.tls.enabled }}
            {{- if .Values.tls.secretName }}
            - --cert-path=/tls
            {{- end }}
            - --metrics-endpoint-auth={{ .Values.metrics.auth }}
            {{- if include "epp.elects" . }}
            - --ha-enable-leader-election
            {{- end }}
            {{- if gt (int .Values.replicas) 1 }}
            - --active-active={{ not .Values.leaderElection }}
            {{- end }}
            {{- with .Values.kvEvents.port }}
            - --kv-events-port={{ . }}
            {{- end }}
            {{- with .Values.kvEvents.replayPort }}
            - --kv-events-replay-port={{ . }}
            {{- end }}
            {{- with .Values.state.url }}
            - {{ printf "--state-url=%s" . | quote }}
            {{- end }}
            {{- if .Values.state.passwordSecret }}
            - --state-password-file=/state-password/password
            {{- end }}
            {{- if .Values.state.caSecret }}
            - --state-ca-file=/state-ca/ca.crt
            {{- end }}
            - --drain-timeout={{ int .Values.drainSeconds }}s
            - --v={{ int .Values.verbosity }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          {{- include "epp.containerSecurity" . | nindent 10 }}
          {{- if or .Values.config $secrets $isFleet }}
          volumeMounts:
            {{- if $isFleet }}
            - {name: pools, mountPath: /pools, readOnly: true}
            {{- end }}
            {{- if .Values.config }}
            - {name: config, mountPath: /config, readOnly: true}
            {{- end }}
            {{- range $mount, $secret := $secrets }}
            - {name: {{ $mount }}, mountPath: /{{ $mount }}, readOnly: true}
            {{- end }}
          {{- end }}
      {{- if or .Values.config $secrets .Values.envoy.enabled $isFleet }}
      volumes:
        {{- if $isFleet }}
        - {name: pools, configMap: {name: {{ $name }}-pools}}
        {{- end }}
        {{- if .Values.config }}
        - {name: config, configMap: {name: {{ $name }}}}
        {{- end }}
        {{- range $mount, $secret := $secrets }}
        - {name: {{ $mount }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- if .Values.envoy.enabled }}
        - {name: envoy, configMap: {name: {{ $name }}-envoy}}
        {{- end }}
      {{- end }}
