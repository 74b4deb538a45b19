# The default policy on the engines' real cache contents, which --kv-events-port selects. See docs/kv-events.md.
apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
plugins:
  - type: precise-prefix-cache-producer
    parameters:
      speculativeIndexing: true
      kvEventsConfig:
        podDiscoveryConfig: {socketPort: 5557}
  # Answers where tokens or events are missing.
  - type: approx-prefix-cache-producer
    parameters: {maxPrefixTokensToMatch: 1048576}
  - type: load-bound-filter
  - type: cost-scorer
  - type: max-score-picker
schedulingProfiles:
  - name: default
    plugins:
      - pluginRef: load-bound-filter
      - pluginRef: cost-scorer
      - pluginRef: max-score-picker
