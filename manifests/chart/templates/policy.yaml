{{- /* Each policy takes back a part of a right that RBAC can only grant whole. */ -}}
{{- $isClusterWide := include "runner-gate.isClusterWide" . -}}
{{- $covered := include "runner-gate.coveredExpression" . -}}
{{- $isTrial := "%s.metadata.?labels[?'runner-gate.io/trial-by'].hasValue()" -}}
{{- $trials := include "runner-gate.runsTrials" . -}}

{{- $creation := dict "expression" "has(request.dryRun) && request.dryRun" "message" "runner-gate may create pods only as a dry run" -}}
{{- if $trials -}}
  {{- $_ := set $creation "expression" (printf "%s || %s && (%s)" $creation.expression (printf $isTrial "object") $covered) -}}
  {{- $_ := set $creation "message" (printf "%s, or as a trial in a namespace that it covers" $creation.message) -}}
{{- end -}}
# RBAC cannot grant a dry run alone. This policy takes back the rest of the right to create pods.
# It is installed even where the chart grants no such right, so that it also covers one granted by hand.
{{ include "runner-gate.policy" (dict "root" . "suffix" "-dry-run-only" "calls" (list (dict "group" "" "resource" "pods" "verb" "create")) "validations" (list $creation)) }}

{{- $removals := include "runner-gate.removals" . | fromYamlArray -}}
{{- $podDeletion := dict "group" "" "resource" "pods" "verb" "delete" -}}
{{- $limits := list -}}
{{- if and $trials (not (has $podDeletion $removals)) -}}
  {{- $removals = append $removals $podDeletion -}}
  {{- $onlyTrials := printf "request.resource.resource != 'pods' || %s" (printf $isTrial "oldObject") -}}
  {{- $limits = append $limits (dict "expression" $onlyTrials "message" "runner-gate may delete no pod but that of a trial") -}}
{{- end -}}
{{- if and $isClusterWide $removals -}}
  {{- $limits = append $limits (dict "expression" $covered "message" "runner-gate may remove runners only in the namespaces that it covers") -}}
{{- end -}}
{{- if $limits }}
---
# RBAC cannot leave a namespace out of a ClusterRole, or select by label. This policy confines removals.
{{ include "runner-gate.policy" (dict "root" . "suffix" "-removals" "calls" $removals "validations" $limits) }}
{{- end }}

{{- if include "runner-gate.protectsJobs" . }}
{{- $kept := list "object.spec == oldObject.spec" }}
{{- range list "finalizers" "ownerReferences" }}
  {{- $kept = append $kept (printf "object.metadata.?%s.orValue([]) == oldObject.metadata.?%s.orValue([])" . .) }}
{{- end }}
{{- $annotations := list "runner-gate.io/protection" "karpenter.sh/do-not-disrupt" "cluster-autoscaler.kubernetes.io/safe-to-evict" }}
{{- range $field, $ours := dict "labels" (list "runner-gate.io/busy") "annotations" $annotations }}
  {{- $same := printf "object.metadata.?%s[?key] == oldObject.metadata.?%s[?key]" $field $field }}
  {{- range list "object" "oldObject" }}
    {{- $kept = append $kept (printf "%s.metadata.?%s.orValue({}).all(key, key in %s || %s)" . $field (toJson $ours) $same) }}
  {{- end }}
{{- end }}
{{- $marksOnly := dict "expression" (join " && " $kept) "message" "runner-gate may change nothing of a pod but the marks that protect it" }}
---
# Whoever may patch a pod may change its image. This policy leaves one label and three annotations.
{{ include "runner-gate.policy" (dict "root" . "suffix" "-protection" "calls" (list (dict "group" "" "resource" "pods" "verb" "patch")) "validations" (list $marksOnly)) }}
{{- end }}
