# The policy that runs when no config is given. docs/routing.md explains it.
apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
plugins:
  - type: load-bound-filter
  - type: cost-scorer
  - type: max-score-picker
schedulingProfiles:
  - name: default
    plugins:
      - pluginRef: load-bound-filter
      - pluginRef: cost-scorer
      - pluginRef: max-score-picker
