# The policy that runs when no config is given. docs/internals/routing.md explains it.
apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
plugins:
  - type: approx-prefix-cache-producer
    # What lies past this limit counts as uncached, so it must cover the longest conversations.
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
