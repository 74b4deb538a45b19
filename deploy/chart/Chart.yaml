apiVersion: v2
name: epp
description: An Endpoint Picker for LLM inference gateways
type: application
version: 0.2.0
appVersion: 0.2.0
# Sidecar containers are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
