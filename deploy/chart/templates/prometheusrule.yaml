{{- if (.Values.metrics.prometheusRule).enabled }}
{{- $rule := .Values.metrics.prometheusRule }}
{{- if not (or $rule.matchers .Values.metrics.serviceMonitor.enabled) }}
  {{- fail "metrics.prometheusRule needs metrics.serviceMonitor.enabled, or matchers that find the series of your own scrape job" }}
{{- end }}
{{- $matchers := $rule.matchers | default (printf "namespace=%q, job=%q" .Release.Namespace (include "epp.name" .)) }}
{{- $spec := .Files.Get "alerts.yaml" | fromYaml }}
{{- range $group := $spec.groups }}
  {{- $alerts := list }}
  {{- range $group.rules }}
    {{- /* Each series gets the matchers, so that two pickers do not raise each other's alerts. */}}
    {{- $expr := regexReplaceAll "(epp_\\w+)([^\\w{])" .expr "${1}{}${2}" }}
    {{- $expr = regexReplaceAll "(epp_\\w+){" $expr "${1}{MATCHERS, " | replace ", }" "}" }}
    {{- /* With the job known, this alert also fires for a picker that has never started. */}}
    {{- if eq .alert "EppDown" }}{{ $expr = "absent(llm_d_epp_info{MATCHERS})" }}{{ end }}
    {{- if or (ne .alert "EppDown") $.Values.replicas }}
      {{- $alerts = append $alerts (set . "expr" (replace "MATCHERS" $matchers $expr)) }}
    {{- end }}
  {{- end }}
  {{- $_ := set $group "rules" $alerts }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "epp.metadata" (list . (include "epp.name" .) $rule) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
