# For promtool. Each input is healthy for 20 minutes, then broken.
rule_files: [../../../../deploy/alerts.yaml]
tests:
  # One replica goes after ten minutes, and the last after twenty.
  - interval: 1m
    input_series:
      - {series: 'llm_d_epp_info{job="j", pod="a"}', values: 1x10 stale}
      - {series: 'llm_d_epp_info{job="j", pod="b"}', values: 1x20 stale}
    alert_rule_test:
      - {eval_time: 19m, alertname: EppDown}
      - eval_time: 23m
        alertname: EppDown
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations: {summary: "No replica of the picker answers Prometheus."}
  - interval: 1m
    input_series:
      - {series: 'epp_leader{job="j", pod="a"}', values: 1x9 0x30}
      - {series: 'epp_leader{job="j", pod="b"}', values: 0x9 1x10 0x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: EppNoLeader}
      - eval_time: 23m
        alertname: EppNoLeader
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations: {summary: "No replica holds the Lease, so none is ready."}
  - interval: 1m
    input_series:
      - {series: 'epp_check_failures{job="j", check="scorer_input"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppScorerHasNoInput}
      - eval_time: 35m
        alertname: EppScorerHasNoInput
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations: {summary: "A scorer has nothing to go by, so it decides nothing."}
  - interval: 1m
    input_series:
      - {series: 'epp_check_failures{job="j", check="silent_publisher"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppPublisherSilent}
      - eval_time: 35m
        alertname: EppPublisherSilent
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations: {summary: "A rank takes traffic but publishes no KV events."}
  - interval: 1m
    input_series:
      - {series: 'epp_check_failures{job="j", check="idle_rank"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppRankIdle}
      - eval_time: 35m
        alertname: EppRankIdle
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations: {summary: "A rank is idle while another of its pod is loaded."}
  - interval: 1m
    input_series:
      - {series: 'epp_check_failures{job="j", check="cache_hits"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppCacheHitsNotDelivered}
      - eval_time: 35m
        alertname: EppCacheHitsNotDelivered
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations: {summary: "An engine delivers under half of the predicted cache hits."}
  - interval: 1m
    input_series:
      - {series: 'epp_check_failures{job="j", check="gauges"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppInputBroken}
      - eval_time: 35m
        alertname: EppInputBroken
        exp_alerts:
          - exp_labels: {job: j, severity: warning, check: gauges}
            exp_annotations: {summary: "The check gauges fails; the status page has the cause and the fix."}
  - interval: 1m
    input_series:
      - {series: 'llm_d_epp_ready_endpoints{job="j"}', values: 0x40}
      - {series: 'llm_d_epp_request_error_total{job="j"}', values: 0x20 1+1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppRequestsFindNoEndpoint}
      - eval_time: 35m
        alertname: EppRequestsFindNoEndpoint
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations: {summary: "The pool is empty and requests are refused."}
  - interval: 1m
    input_series:
      - {series: 'epp_config_refused{job="j"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppConfigRefused}
      - eval_time: 35m
        alertname: EppConfigRefused
        exp_alerts:
          - exp_labels: {job: j, severity: critical}
            exp_annotations: {summary: "The config file is not the one in use, and a restart may fail."}
  - interval: 1m
    input_series:
      - {series: 'epp_prefill_unavailable_total{job="j"}', values: 0x20 1+1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppPrefillUnavailable}
      - eval_time: 35m
        alertname: EppPrefillUnavailable
        exp_alerts:
          - exp_labels: {job: j, severity: warning}
            exp_annotations: {summary: "Requests that should be split are decoded alone."}
  - interval: 1m
    input_series:
      - {series: 'epp_plugin_failures_total{job="j", plugin_name="p"}', values: 0x20 1+1x20}
    alert_rule_test:
      - {eval_time: 22m, alertname: EppPluginFailing}
      - eval_time: 35m
        alertname: EppPluginFailing
        exp_alerts:
          - exp_labels: {job: j, plugin_name: p, severity: warning}
            exp_annotations: {summary: "The plugin p throws, and is skipped."}
  - interval: 1m
    input_series:
      - {series: 'epp_pools{job="j", state="serving"}', values: 2x20}
      - {series: 'epp_pools{job="j", state="broken"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: EppPoolNotServed}
      - eval_time: 15m
        alertname: EppPoolNotServed
        exp_alerts:
          - exp_labels: {job: j, state: broken, severity: critical}
            exp_annotations: {summary: "A pool is not served. /debug/pools names it and the cause."}
