{{- $on := .Values.systems -}}
{{- $scopes := include "runner-gate.scopes" . | fromJsonArray -}}
{{- $runners := list -}}
{{- if $on.scaleSets }}{{ $runners = append $runners (dict "name" "scale-set" "key" "actions-ephemeral-runner" "value" "True") }}{{ end -}}
{{- if $on.labelled }}{{ $runners = append $runners (dict "name" "labelled" "key" "runner-gate.io/runner" "value" "true") }}{{ end -}}
{{- $checked := $runners -}}
{{- if $on.scaleSets -}}
  {{- $checked = append $checked (dict "name" "listener" "key" "app.kubernetes.io/component" "value" "runner-scale-set-listener") -}}
{{- end -}}
{{- if or $on.scaleSets $on.legacyArc }}{{ $checked = append $checked (dict "name" "workflow" "key" "runner-pod") }}{{ end -}}
{{- if $on.legacyArc }}{{ $checked = append $checked (dict "name" "legacy-arc" "key" "actions-runner") }}{{ end -}}
{{- if $on.tekton }}{{ $checked = append $checked (dict "name" "tekton" "key" "tekton.dev/taskRun") }}{{ end -}}
{{- range $name, $preset := include "runner-gate.presets" . | fromJson -}}
  {{- $checked = append $checked (dict "name" $name "key" $preset.label) -}}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "runner-gate.webhookMetadata" . }}
webhooks:
{{- range $scope := $scopes }}
{{- if or $on.scaleSets $on.legacyArc }}
{{ include "runner-gate.webhook" (dict "root" $ "scope" $scope "route" "validate" "name" "pools") }}
  rules:
    {{- if $on.scaleSets }}
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [autoscalingrunnersets]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    {{- end }}
    {{- if $on.legacyArc }}
    - apiGroups: [actions.summerwind.dev]
      apiVersions: [v1alpha1]
      resources: [runnerdeployments, runnersets]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    {{- end }}
  matchConditions:
    {{- include "runner-gate.notBeingDeleted" . | nindent 4 }}
{{- end }}
{{- if or $on.scaleSets $on.legacyArc $on.tekton }}
{{ include "runner-gate.webhook" (dict "root" $ "scope" $scope "route" "validate" "name" "hand-written") }}
  rules:
    {{- if $on.scaleSets }}
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [ephemeralrunnersets, ephemeralrunners]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    {{- end }}
    {{- if $on.legacyArc }}
    - apiGroups: [actions.summerwind.dev]
      apiVersions: [v1alpha1]
      resources: [runnerreplicasets, runners]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    {{- end }}
    {{- if $on.tekton }}
    - apiGroups: [tekton.dev]
      apiVersions: [v1]
      resources: [pipelineruns, taskruns]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    {{- end }}
  matchConditions:
    {{- include "runner-gate.notBeingDeleted" . | nindent 4 }}
    {{- include "runner-gate.writtenByHand" . | nindent 4 }}
{{- end }}
{{- if $on.labelled }}
{{ include "runner-gate.webhook" (dict "root" $ "scope" $scope "route" "validate" "name" "jobs") }}
  rules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE], scope: Namespaced}
  objectSelector:
    matchLabels: {runner-gate.io/runner: "true"}
  matchConditions:
    {{- include "runner-gate.notBeingDeleted" . | nindent 4 }}
    {{- include "runner-gate.writtenByHand" . | nindent 4 }}
{{- end }}
{{- include "runner-gate.podWebhooks" (dict "root" $ "scope" $scope "route" "validate" "labels" $checked) }}
{{- end }}
{{ include "runner-gate.probeWebhook" (dict "root" . "route" "validate") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "runner-gate.webhookMetadata" . }}
webhooks:
{{- range $scope := $scopes }}
{{- if $on.scaleSets }}
{{ include "runner-gate.webhook" (dict "root" $ "scope" $scope "route" "mutate" "name" "scale-sets") }}
  rules:
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [autoscalingrunnersets]
      operations: [CREATE, UPDATE]
      scope: Namespaced
  matchConditions:
    {{- include "runner-gate.notBeingDeleted" . | nindent 4 }}
{{ include "runner-gate.webhook" (dict "root" $ "scope" $scope "route" "mutate" "name" "runners") }}
  rules:
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [ephemeralrunners]
      operations: [CREATE]
      scope: Namespaced
  matchConditions:
    {{- include "runner-gate.needsRestartPolicy" (dict "root" $ "template" "object.?spec") | nindent 4 }}
{{- end }}
{{- if $on.labelled }}
{{ include "runner-gate.webhook" (dict "root" $ "scope" $scope "route" "mutate" "name" "jobs") }}
  rules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchLabels: {runner-gate.io/runner: "true"}
  matchConditions:
    {{- include "runner-gate.needsRestartPolicy" (dict "root" $ "template" "object.?spec.?template") | nindent 4 }}
{{- end }}
{{- include "runner-gate.podWebhooks" (dict "root" $ "scope" $scope "route" "mutate" "labels" $runners) }}
{{- end }}
{{ include "runner-gate.probeWebhook" (dict "root" . "route" "mutate") }}
