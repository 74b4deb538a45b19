# The default policy on the engines' real cache contents, which --kv-events or --kv-events-port selects.
# See docs/tasks/kv-events.md.
apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
plugins:
  - type: precise-prefix-cache-producer
    parameters:
      speculativeIndexing: true
  # Answers where tokens or events are missing.
  - type: approx-prefix-cache-producer
    parameters: {maxPrefixTokensToMatch: 1048576}
  - type: load-bound-filter
  - type: cost-scorer
  - type: max-score-picker
  # These two do nothing for a request without latency targets. See docs/tasks/latency.md.
  - type: slack-scorer
  - type: pacing-gate
  # The rest does nothing unless pods carry llm-d.ai/role. See docs/tasks/disaggregation.md.
  - type: decode-filter
  - type: prefill-filter
  - type: prefix-based-pd-decider
    parameters: {nonCachedTokens: 2048}
  - type: disagg-profile-handler
    parameters:
      deciders: {prefill: prefix-based-pd-decider}
      onlyWithRoles: true
schedulingProfiles:
  - name: decode
    plugins:
      - pluginRef: decode-filter
      - pluginRef: load-bound-filter
      - pluginRef: cost-scorer
      # Where it applies it decides, and cost-scorer only breaks its ties.
      - {pluginRef: slack-scorer, weight: 1000}
      - pluginRef: max-score-picker
  - name: prefill
    plugins:
      - pluginRef: prefill-filter
      - pluginRef: load-bound-filter
      - pluginRef: cost-scorer
      - pluginRef: max-score-picker
