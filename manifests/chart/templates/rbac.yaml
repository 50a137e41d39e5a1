apiVersion: v1
kind: ServiceAccount
{{ include "runner-gate.metadata" (dict "root" .) }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.ownRules" "namespace" .Release.Namespace "suffix" "-own") }}
{{- range .Values.namespaces | default (list false) | uniq }}
{{- include "runner-gate.grant" (dict "root" $ "rules" "runner-gate.coveredRules" "namespace" .) }}
{{- end }}
{{- if eq .Values.certificates.mode "self" }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.caBundleRules" "namespace" false "suffix" "-ca-bundle") }}
{{- end }}
