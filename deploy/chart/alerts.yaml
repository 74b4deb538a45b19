# Prometheus alert rules for epp. docs/tasks/troubleshooting.md says what to do about each.
# The chart's PrometheusRule is made from this file, and deploy/alerts.yaml is a link to it.
groups:
  - name: epp
    rules:
      # This file does not know your job's name, so it looks for a job that had a picker within the last day.
      - alert: EppDown
        expr: |
          max by (namespace, job) (max_over_time(llm_d_epp_info[1d]))
          unless max by (namespace, job) (llm_d_epp_info)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No replica of the picker answers Prometheus."}
      - alert: EppNoLeader
        expr: max by (namespace, job) (epp_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No replica holds the Lease, so none is ready."}
      - alert: EppScorerHasNoInput
        expr: max by (namespace, job, pool) (epp_check_failures{check="scorer_input"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A scorer has nothing to go by, so it decides nothing."}
      - alert: EppPublisherSilent
        expr: max by (namespace, job, pool) (epp_check_failures{check="silent_publisher"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A rank takes traffic but publishes no KV events."}
      - alert: EppRankIdle
        expr: max by (namespace, job, pool) (epp_check_failures{check="idle_rank"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A rank is idle while another of its pod is loaded."}
      - alert: EppCacheHitsNotDelivered
        expr: max by (namespace, job, pool) (epp_check_failures{check="cache_hits"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "An engine delivers under half of the predicted cache hits."}
      - alert: EppInputBroken
        expr: max by (namespace, job, pool, check) (epp_check_failures{check!~"scorer_input|silent_publisher|idle_rank|cache_hits|pool"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The check {{ $labels.check }} fails; the status page has the cause and the fix."}
      - alert: EppRequestsFindNoEndpoint
        expr: |
          max by (namespace, job, pool) (llm_d_epp_ready_endpoints) == 0
          and sum by (namespace, job, pool) (rate(llm_d_epp_request_error_total[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The pool is empty and requests are refused."}
      - alert: EppPoolNotServed
        expr: max by (namespace, job, state) (epp_pools{state!="serving"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A pool is not served. /debug/pools names it and the cause."}
      - alert: EppConfigRefused
        expr: max by (namespace, job, pool) (epp_config_refused) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The config file is not the one in use, and a restart may fail."}
      - alert: EppPluginFailing
        expr: sum by (namespace, job, pool, plugin_name) (rate(epp_plugin_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The plugin {{ $labels.plugin_name }} throws, and is skipped."}
      - alert: EppPrefillUnavailable
        expr: sum by (namespace, job, pool) (rate(epp_prefill_unavailable_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests that should be split are decoded alone."}
