{{- if dig "enabled" true (.Values.configCheck | default dict) }}
{{- /* Rollbacks are not checked: after a failed pre-rollback hook, Helm leaves the release pending and refuses upgrades. */}}
{{- $hook := dict
  "helm.sh/hook" "pre-upgrade"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
  "helm.sh/hook-output-log-policy" "hook-failed" }}
{{- /* A Job cannot be changed, so each set of values has a name of its own, and "helm template | kubectl apply" works twice. */}}
{{- $hash := list .Values .Chart.Version (include "epp.name" .) | toJson | sha256sum | trunc 8 }}
{{- $name := printf "%s-check-%s" (include "epp.name" . | trunc 48 | trimSuffix "-") $hash }}
{{- /* The Service must not select this pod, and a mesh's proxy would keep it from ending. */}}
{{- $labels := include "epp.labels" (list . .Values.podLabels) | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/name" "epp-config-check" }}
{{- $_ := set $labels "sidecar.istio.io/inject" "false" }}
{{- $annotations := dict "linkerd.io/inject" "disabled" }}
{{- /* The ConfigMaps still hold the old configs, so the pod carries the new ones in its annotations. */}}
{{- $volumes := list }}
{{- range $mount, $files := include "epp.configFiles" . | fromJson }}
  {{- $items := list }}
  {{- range $file, $text := $files }}
    {{- $key := printf "%s-%d" $mount (len $items) }}
    {{- $_ := set $annotations $key $text }}
    {{- $items = append $items (dict "path" $file "fieldRef" (dict "fieldPath" (printf "metadata.annotations['%s']" $key))) }}
  {{- end }}
  {{- $volumes = append $volumes (dict "name" $mount "downwardAPI" (dict "items" $items)) }}
{{- end }}
{{- /* An init container may bring the plugins. One with a restartPolicy is a sidecar, which the check does not need. */}}
{{- $initContainers := list }}
{{- range .Values.extraInitContainers }}
  {{- if not .restartPolicy }}{{ $initContainers = append $initContainers . }}{{ end }}
{{- end }}
{{- /* A volume that only another container needs may be one that two pods cannot hold. */}}
{{- $mounted := list }}
{{- range append $initContainers (dict "volumeMounts" (include "epp.mounts" . | fromYamlArray)) }}
  {{- range .volumeMounts }}{{ $mounted = append $mounted .name }}{{ end }}
{{- end }}
{{- range include "epp.volumes" . | fromYamlArray }}
  {{- if has .name $mounted }}{{ $volumes = append $volumes . }}{{ end }}
{{- end }}
apiVersion: batch/v1
kind: Job
{{ include "epp.metadata" (list . $name (dict "annotations" $hook)) }}
spec:
  backoffLimit: 0
  # An image that cannot be pulled fails the check within Helm's own five minutes.
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      restartPolicy: Never
      # Argo CD runs this before its first sync too, when the chart's own account does not exist yet.
      serviceAccountName: {{ include "epp.createsAccount" . | empty | ternary (.Values.serviceAccount).name "default" | quote }}
      automountServiceAccountToken: false
      {{- include "epp.podSettings" . | nindent 6 }}
      {{- with (.Values.affinity).nodeAffinity }}
      affinity:
        nodeAffinity: {{ toJson . }}
      {{- end }}
      {{- with $initContainers }}
      initContainers:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: check
          args:
            - check-config
            - --server
            {{- include "epp.args" . | trim | nindent 12 }}
          {{- include "epp.containerSettings" . | nindent 10 }}
          volumeMounts:
            {{- include "epp.mounts" . | trim | nindent 12 }}
      volumes:
        {{- toYaml $volumes | nindent 8 }}
{{- end }}
