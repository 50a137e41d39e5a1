{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "runner-gate.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "runner-gate.selector" . | nindent 6 }}
  {{- with .Values.networkPolicy.egress }}
  policyTypes: [Ingress, Egress]
  egress: {{ toJson . }}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
  ingress:
    - ports: [{port: {{ include "runner-gate.httpsPort" . }}, protocol: TCP}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: {{ include "runner-gate.adminPort" . }}, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
