{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "runner-gate.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "runner-gate.selector" . | nindent 6 }}
  endpoints:
    - port: admin
      # Keeps a pool's namespace on its metrics, which ours would otherwise replace.
      honorLabels: true
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "runner-gate.metadata" (dict "root" . "labels" .Values.alerts.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "job=\"runner-gate\"" (printf "job=%q" (include "runner-gate.name" .)) | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "runner-gate.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels) }}
data:
  runner-gate.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
