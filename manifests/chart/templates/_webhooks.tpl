{{/* The metadata of both webhook configurations. */}}
{{- define "runner-gate.webhookMetadata" -}}
{{- /* On AKS, an enforcer would add to each namespaceSelector, and every later apply would conflict with it. */ -}}
{{- $annotations := merge (dict) (.Values.webhookAnnotations | default dict) (dict "admissions.enforcer/disabled" "true") -}}
{{- if eq .Values.certificates.mode "certManager" -}}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "runner-gate.name" .)) -}}
{{- end -}}
{{ include "runner-gate.metadata" (dict "root" . "namespace" false "annotations" $annotations) }}
{{- end -}}

{{/*
The namespaces that are sent, as a JSON list of scopes, each with a suffix and selector expressions. A selector cannot say
"or", so a list of namespaces and a selector together need every webhook twice.
kube-system and our own namespace are never sent, so no failure policy can lock a cluster out.
*/}}
{{- define "runner-gate.scopes" -}}
{{- $key := "kubernetes.io/metadata.name" -}}
{{- $never := list "kube-system" .Release.Namespace | uniq -}}
{{- $listed := .Values.namespaces | default list | uniq -}}
{{- $selector := include "runner-gate.namespaceExpressions" . | fromJsonArray -}}
{{- $scopes := list -}}
{{- if $listed -}}
  {{- $expressions := list (dict "key" $key "operator" "NotIn" "values" $never) (dict "key" $key "operator" "In" "values" $listed) -}}
  {{- $scopes = append $scopes (dict "suffix" "" "expressions" $expressions) -}}
{{- end -}}
{{- if or $selector (not $listed) -}}
  {{- $expressions := prepend $selector (dict "key" $key "operator" "NotIn" "values" (concat $never $listed | uniq)) -}}
  {{- $scopes = append $scopes (dict "suffix" (ternary "" "-selected" (empty $listed)) "expressions" $expressions) -}}
{{- end -}}
{{- toJson $scopes -}}
{{- end -}}

{{/*
What all webhooks share. Takes root, scope, name, route, quick (true if the verdict needs no API call) and pathPrefix.

With `certificates.mode: files` the webhooks have other names. The chart then sets their caBundle, which in the other modes
belongs to runner-gate or cert-manager; under the same name, a change of mode would conflict with them in server-side apply.
*/}}
{{- define "runner-gate.webhook" -}}
{{- $values := .root.Values -}}
{{- $files := eq $values.certificates.mode "files" -}}
{{- $triesTemplates := and (eq .route "validate") (not .quick) -}}
{{- $timeout := 3 -}}
{{- if $triesTemplates -}}
  {{- $amount := regexFind "^[0-9]+" $values.cluster.timeout | atoi -}}
  {{- $timeout = add $timeout (ternary (div (add $amount 999) 1000) $amount (hasSuffix "ms" $values.cluster.timeout)) -}}
{{- end -}}
- name: {{ .name }}{{ .scope.suffix }}{{ if $files }}-files{{ end }}.{{ .route }}.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: {{ $values.failurePolicy }}
  timeoutSeconds: {{ $timeout }}
  sideEffects: {{ ternary "NoneOnDryRun" "None" (eq .route "validate") }}
  clientConfig:
    service:
      name: {{ include "runner-gate.name" .root }}
      namespace: {{ .root.Release.Namespace | quote }}
      path: {{ .pathPrefix }}/{{ .route }}
      port: 443
    {{- if $files }}
    caBundle: {{ $values.certificates.caBundle | b64enc }}
    {{- end }}
  namespaceSelector:
    matchExpressions:
      {{- range .scope.expressions }}
      - {{ toJson . }}
      {{- end }}
{{- end -}}

{{/*
One webhook for each label in .labels, since a selector cannot say "or". Each leaves out the labels before it,
so that a pod with two of them is sent once. A label is a name, a key and, optionally, a value.
*/}}
{{- define "runner-gate.podWebhooks" -}}
{{- $earlier := list -}}
{{- range $label := .labels }}
{{ include "runner-gate.webhook" (dict "root" $.root "scope" $.scope "route" $.route "name" (printf "%s-pods" $label.name) "quick" true) }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: {{ $label.key }}, operator: {{ with $label.value }}In, values: [{{ quote . }}]{{ else }}Exists{{ end }}}
      {{- range $earlier }}
      - {key: {{ .key }}, operator: {{ with .value }}NotIn, values: [{{ quote . }}]{{ else }}DoesNotExist{{ end }}}
      {{- end }}
  {{- if eq $.route "mutate" }}
  matchConditions:
    {{- include "runner-gate.needsRestartPolicy" (dict "root" $.root "template" "object") | nindent 4 }}
  {{- end }}
{{- $earlier = append $earlier $label -}}
{{- end -}}
{{- end -}}

{{/* Takes root and route. With this, `helm test` and each replica find out whether the API server can call that route. */}}
{{- define "runner-gate.probeWebhook" -}}
{{- $home := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (list .root.Release.Namespace) -}}
{{- $scope := dict "suffix" "" "expressions" (list $home) -}}
{{ include "runner-gate.webhook" (dict "root" .root "scope" $scope "route" .route "name" "probe" "quick" true "pathPrefix" "/probe") }}
  rules:
    - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchLabels: {runner-gate.io/probe: {{ include "runner-gate.name" .root }}}
  matchConditions:
    - name: dry-run
      expression: has(request.dryRun) && request.dryRun
{{- end -}}

{{/* Finalizers must come off even while runner-gate is down. */}}
{{- define "runner-gate.notBeingDeleted" -}}
- name: not-being-deleted
  expression: "!has(object.metadata.deletionTimestamp)"
{{- end -}}

{{/* Refusing what a controller made from a template would wedge that controller. */}}
{{- define "runner-gate.writtenByHand" -}}
- name: no-controller-owner
  expression: >-
    !has(object.metadata.ownerReferences) ||
    !object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
{{- end -}}

{{/*
Skips a call that can change nothing: only a restartPolicy that is unset or Always is replaced.
Takes root and template, the CEL path of a pod or pod template.
*/}}
{{- define "runner-gate.needsRestartPolicy" -}}
- name: restart-policy-is-open
  expression: "{{ .template }}.?spec.?restartPolicy.orValue('') in ['', 'Always']"
{{- if eq .root.Values.restartPolicy "Always" }}
- name: asks-for-a-restart-policy
  expression: "{{ .template }}.?metadata.?annotations[?'runner-gate.io/restart-policy'].hasValue()"
{{- end }}
{{- end -}}
