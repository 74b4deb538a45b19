# The policy that runs when no config is given. docs/routing.md explains it.
apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
plugins:
  - type: approx-prefix-cache-producer
    # What lies past this limit counts as uncached, so it must cover the longest conversations.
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
