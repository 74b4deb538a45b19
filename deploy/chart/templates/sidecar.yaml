{{- /* The decode pods are not this chart's, so it gives their sidecar its rights and a patch that adds it. */}}
{{- with .Values.sidecar.serviceAccount }}
{{- $name := printf "%s-sidecar" (include "epp.name" $) }}
{{- $ports := $.Values.pool.targetPorts | default (list 8000) }}
{{- range $rank, $port := $ports }}
  {{- if ne (int $port) (add (int (first $ports)) $rank | int) }}
    {{- fail "the sidecar serves consecutive ports, so pool.targetPorts must have no gaps" }}
  {{- end }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "epp.metadata" (list $ $name) }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [{{ include "epp.poolGroup" $ }}]
    resources: [inferencepools]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "epp.metadata" (list $ $name) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ . | quote }}
    namespace: {{ $.Release.Namespace | quote }}
---
apiVersion: v1
kind: ConfigMap
{{ include "epp.metadata" (list $ $name) }}
data:
  patch: |
    spec:
      template:
        spec:
          serviceAccountName: {{ . | quote }}
          {{- with $.Values.imagePullSecrets }}
          imagePullSecrets: {{ toJson . }}
          {{- end }}
          initContainers:
            - name: epp-sidecar
              image: {{ include "epp.image" $ | quote }}
              restartPolicy: Always
              args:
                - sidecar
                - --inference-pool={{ $.Release.Namespace }}/{{ include "epp.poolName" $ }}
                - --pool-group={{ include "epp.poolGroup" $ }}
                - --port={{ first $ports }}
                - --data-parallel-size={{ len $ports }}
                - --model-server-port={{ $.Values.sidecar.modelServerPort }}
                - --kv-connector={{ $.Values.sidecar.connector }}
                - --secure-proxy=false
                - --metrics-port=9091
              startupProbe:
                httpGet: {path: /health, port: {{ first $ports }}}
                periodSeconds: 1
                failureThreshold: 60
              resources:
                requests: {cpu: 250m, memory: 512Mi}
                limits: {memory: 1Gi}
              {{- include "epp.containerSecurity" $ | nindent 14 }}
{{- end }}
