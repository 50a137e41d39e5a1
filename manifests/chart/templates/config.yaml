apiVersion: v1
kind: ConfigMap
{{ include "runner-gate.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- include "runner-gate.config" . | nindent 4 }}
