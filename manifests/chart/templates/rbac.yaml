apiVersion: v1
kind: ServiceAccount
{{ include "runner-gate.metadata" (dict "root" . "annotations" .Values.serviceAccountAnnotations) }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.ownRules" "namespace" .Release.Namespace "suffix" "-own") }}
{{- if include "runner-gate.isClusterWide" . }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.coveredRules" "namespace" false) }}
{{- if include "runner-gate.protectsJobs" . }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.protectionRules" "namespace" false "suffix" "-protection") }}
{{- end }}
{{- else }}
{{- $missing := include "runner-gate.missingNamespaces" . | fromJsonArray }}
{{- range uniq .Values.namespaces }}
{{- if not (has . $missing) }}
{{- include "runner-gate.grant" (dict "root" $ "rules" "runner-gate.coveredRules" "namespace" .) }}
{{- if include "runner-gate.protectsJobs" $ }}
{{- include "runner-gate.grant" (dict "root" $ "rules" "runner-gate.protectionRules" "namespace" . "suffix" "-protection") }}
{{- end }}
{{- end }}
{{- end }}
{{- if dig "rbac" "clusterReads" true .Values.AsMap }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.retirementRules" "namespace" false "suffix" "-reports") }}
{{- end }}
{{- $watch := dig "watchClusterWide" "auto" .Values.AsMap | toString }}
{{- $isLongList := and (gt (len (uniq .Values.namespaces)) 50) (dig "rbac" "clusterReads" true .Values.AsMap) }}
{{- if or (eq $watch "true") (and (eq $watch "auto") $isLongList) }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.watchRules" "namespace" false "suffix" "-watch") }}
{{- end }}
{{- end }}
{{- if dig "rbac" "clusterReads" true .Values.AsMap }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.clusterRules" "namespace" false "suffix" "-cluster") }}
{{- else if include "runner-gate.selectsByLabel" . }}
{{- fail "namespaceSelector needs rbac.clusterReads" }}
{{- end }}
{{- if eq .Values.certificates.mode "self" }}
{{- include "runner-gate.grant" (dict "root" . "rules" "runner-gate.caBundleRules" "namespace" false "suffix" "-ca-bundle") }}
{{- end }}
{{- if dig "rbac" "aggregateToView" true .Values.AsMap }}
{{- $aggregated := dict "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
---
# The built-in roles edit and admin include view.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "runner-gate.metadata" (dict "root" . "namespace" false "suffix" "-view" "labels" $aggregated) }}
rules:
  - {apiGroups: [runner-gate.io], resources: [runnerreports], verbs: [get, list, watch]}
{{- end }}
