{{- $name := include "epp.name" . -}}
{{- $account := include "epp.serviceAccountName" . -}}
{{- if include "epp.createsAccount" . }}
apiVersion: v1
kind: ServiceAccount
{{ include "epp.metadata" (list . $account .Values.serviceAccount) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "epp.metadata" (list . $name) }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  {{- if ne .Values.pool.mode "selector" }}
  - apiGroups: [{{ include "epp.poolGroup" . }}]
    resources: [inferencepools]
    verbs: [get, list, watch]
  - apiGroups: [inference.networking.x-k8s.io, llm-d.ai]
    resources: [inferenceobjectives, inferencemodelrewrites]
    verbs: [get, list, watch]
  - apiGroups: [inference.networking.x-k8s.io]
    resources: [inferencemodels]
    verbs: [get, list, watch]
  {{- end }}
  # The old leader needs this until the end of an upgrade that turns election off.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "epp.leaseName" . }}]
    verbs: [get, update]
  {{- if include "epp.elects" . }}
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "epp.metadata" (list . $name) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ .Release.Namespace | quote }}
{{- if .Values.metrics.auth }}
---
{{ include "epp.clusterGrant" (list . "check-tokens" $account) }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
{{- end }}
