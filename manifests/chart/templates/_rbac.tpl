{{/* What runner-gate may do in a namespace that it covers. SECURITY.md gives the reason for each rule. */}}
{{- define "runner-gate.coveredRules" -}}
{{- $on := .Values.systems -}}
{{- $followsJobs := $on.labelled -}}
{{- range include "runner-gate.presets" . | fromJson }}{{ $followsJobs = or $followsJobs .followsJobs }}{{ end -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [runner-gate.io], resources: [runnerreports], verbs: [list, watch, create, update, delete]}
- {apiGroups: [runner-gate.io], resources: [runnerreports/status], verbs: [update]}
{{- if and (or $on.scaleSets $on.legacyArc) (dig "diagnostics" "logTail" true .Values.AsMap) }}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}
{{- if include "runner-gate.runsTrials" . }}
- {apiGroups: [""], resources: [pods], verbs: [create, delete]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}
{{- if .Values.cluster.dryRun }}
{{- if or .Values.namespaces (include "runner-gate.selectsByLabel" .) .Values.dryRunClusterWide }}
- {apiGroups: [""], resources: [pods], verbs: [create]}
{{- end }}
- {apiGroups: [""], resources: [configmaps, persistentvolumeclaims], verbs: [get]}
{{- if $on.scaleSets }}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get]}
{{- end }}
{{- end }}
{{- if and .Values.cluster.dryRun .Values.cluster.lookUpSecrets }}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- end }}
{{- if $followsJobs }}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
{{- end }}
{{- if $on.scaleSets }}
- apiGroups: [actions.github.com]
  resources: [autoscalingrunnersets, ephemeralrunnersets, ephemeralrunners]
  verbs: [get, list, watch]
- {apiGroups: [actions.github.com], resources: [autoscalinglisteners], verbs: [list, watch]}
- {apiGroups: [actions.github.com], resources: [ephemeralrunners/status], verbs: [patch]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list, watch]}
{{- end }}
{{- if $on.legacyArc }}
- apiGroups: [actions.summerwind.dev]
  resources: [runners, runnerreplicasets, runnerdeployments, runnersets]
  verbs: [get, list, watch]
- {apiGroups: [actions.summerwind.dev], resources: [runners/status], verbs: [patch]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
{{- end }}
{{- if $on.tekton }}
- {apiGroups: [tekton.dev], resources: [taskruns, pipelineruns], verbs: [get, list, watch]}
{{- end }}
{{- if $on.kueue }}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}
{{- end }}
{{- range include "runner-gate.removals" . | fromYamlArray }}
- {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], verbs: [{{ .verb }}]}
{{- end }}
{{- end -}}

{{/* The calls that remove a runner. There are none unless clean-up acts. */}}
{{- define "runner-gate.removals" -}}
{{- if include "runner-gate.removesRunners" . }}
{{- if or .Values.systems.legacyArc .Values.systems.tekton .Values.systems.labelled }}
- {group: "", resource: pods, verb: delete}
{{- end }}
{{- if .Values.systems.scaleSets }}
- {group: actions.github.com, resource: ephemeralrunners, verb: delete}
{{- end }}
{{- if .Values.systems.legacyArc }}
- {group: apps, resource: statefulsets, verb: delete}
{{- end }}
{{- if .Values.systems.tekton }}
- {group: tekton.dev, resource: taskruns, verb: patch}
{{- end }}
{{- end }}
{{- end -}}

{{- define "runner-gate.clusterRules" -}}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [list]}
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list]}
{{- if .Values.cluster.dryRun }}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
{{- end }}
{{- end -}}

{{/* For the reports of a namespace that has left the list, whose Role goes with the same upgrade. */}}
{{- define "runner-gate.retirementRules" -}}
- {apiGroups: [runner-gate.io], resources: [runnerreports], verbs: [list]}
- {apiGroups: [runner-gate.io], resources: [runnerreports/status], verbs: [update]}
{{- end -}}

{{/* A role of its own, which runner-gate reads and makes the owner of its budgets, so that they go when it goes. */}}
{{- define "runner-gate.protectionRules" -}}
{{- $name := printf "%s-protection" (include "runner-gate.name" .) -}}
{{- $role := ternary "roles" "clusterroles" (empty (include "runner-gate.isClusterWide" .)) -}}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [{{ $name }}], verbs: [get, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [{{ $role }}], resourceNames: [{{ $name }}], verbs: [get]}
{{- end -}}

{{- define "runner-gate.watchRules" -}}
{{- $rules := list -}}
{{- range include "runner-gate.coveredRules" . | fromYamlArray -}}
  {{- if has "watch" .verbs }}{{ $rules = append $rules (set . "verbs" (list "list" "watch")) }}{{ end -}}
{{- end -}}
{{- toYaml $rules -}}
{{- end -}}

{{- define "runner-gate.ownRules" -}}
{{- $name := include "runner-gate.name" . -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
{{- if eq .Values.certificates.mode "self" }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-tls], verbs: [get, update, patch, create]}
{{- end }}
{{- end -}}

{{- define "runner-gate.caBundleRules" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ include "runner-gate.name" . }}]
  verbs: [get, patch]
{{- end -}}

{{/* A role and its binding. Takes root, rules (a template's name), namespace (false for a ClusterRole) and suffix. */}}
{{- define "runner-gate.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "runner-gate.metadata" . }}
rules:
  {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "runner-gate.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "runner-gate.name" .root }}{{ .suffix }}
subjects:
  - kind: ServiceAccount
    name: {{ include "runner-gate.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
