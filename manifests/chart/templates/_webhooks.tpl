{{/* The metadata of both webhook configurations. */}}
{{- define "runner-gate.webhookMetadata" -}}
{{ include "runner-gate.metadata" (dict "root" . "namespace" false) }}
  {{- if eq .Values.certificates.mode "certManager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "runner-gate.name" . }}
  {{- end }}
{{- end -}}

{{/*
What all webhooks share. Takes root, name, route, and pods (true if the verdict needs no API call).
kube-system and our own namespace are never sent, so no failure policy can lock a cluster out.
*/}}
{{- define "runner-gate.webhook" -}}
{{- $values := .root.Values -}}
{{- $timeout := 3 -}}
{{- if and (eq .route "validate") (not .pods) -}}
  {{- $amount := regexFind "^[0-9]+" $values.cluster.timeout | atoi -}}
  {{- $timeout = add $timeout (ternary (div (add $amount 999) 1000) $amount (hasSuffix "ms" $values.cluster.timeout)) -}}
{{- end -}}
- name: {{ .name }}.{{ .route }}.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: {{ $values.failurePolicy }}
  timeoutSeconds: {{ $timeout }}
  sideEffects: {{ ternary "NoneOnDryRun" "None" (eq .route "validate") }}
  clientConfig:
    service:
      name: {{ include "runner-gate.name" .root }}
      namespace: {{ .root.Release.Namespace | quote }}
      path: /{{ .route }}
      port: 443
    {{- if eq $values.certificates.mode "files" }}
    caBundle: {{ $values.certificates.caBundle | b64enc }}
    {{- end }}
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ list "kube-system" .root.Release.Namespace | uniq | toJson }}
      {{- with $values.namespaces }}
      - key: kubernetes.io/metadata.name
        operator: In
        values: {{ uniq . | toJson }}
      {{- end }}
{{- end -}}

{{/*
One webhook for each label in .labels, since a selector cannot say "or". Each leaves out the labels before it,
so that a pod with two of them is sent once. A label is a name, a key and, optionally, a value.
*/}}
{{- define "runner-gate.podWebhooks" -}}
{{- $earlier := list -}}
{{- range $label := .labels }}
{{ include "runner-gate.webhook" (dict "root" $.root "route" $.route "name" (printf "%s-pods" $label.name) "pods" true) }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: {{ $label.key }}, operator: {{ with $label.value }}In, values: [{{ quote . }}]{{ else }}Exists{{ end }}}
      {{- range $earlier }}
      - {key: {{ .key }}, operator: {{ with .value }}NotIn, values: [{{ quote . }}]{{ else }}DoesNotExist{{ end }}}
      {{- end }}
{{- $earlier = append $earlier $label -}}
{{- end -}}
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
