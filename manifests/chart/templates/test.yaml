{{- /* `helm test`. It has labels of its own, so that the Service does not take it for a replica. */ -}}
{{- $name := include "runner-gate.name" . -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels := merge (dict "app.kubernetes.io/name" "runner-gate-test") (include "runner-gate.labels" . | fromYaml) }}
    {{- merge $labels (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  annotations:
    {{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
    {{- merge $hook (.Values.podAnnotations | default dict) (.Values.commonAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  {{- include "runner-gate.podSettings" . | nindent 2 }}
  containers:
    - name: probe
      {{- include "runner-gate.image" . | nindent 6 }}
      args: [probe, --name={{ $name }}, --wait=20s]
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- include "runner-gate.securityContext" . | nindent 8 }}
