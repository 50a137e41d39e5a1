{{/* A CEL expression that holds if the request is in a covered namespace. */}}
{{- define "runner-gate.coveredExpression" -}}
{{- $labels := "namespaceObject.metadata.labels" -}}
{{- $selected := list "request.namespace != 'kube-system'" -}}
{{- range include "runner-gate.namespaceExpressions" . | fromJsonArray -}}
  {{- $test := printf "%q in %s" .key $labels -}}
  {{- if .values }}{{ $test = printf "%s && %s[%q] in %s" $test $labels .key (toJson .values) }}{{ end -}}
  {{- $selected = append $selected (printf "%s(%s)" (ternary "" "!" (has .operator (list "In" "Exists"))) $test) -}}
{{- end -}}
{{- $allowed := list -}}
{{- with .Values.namespaces }}{{ $allowed = append $allowed (printf "request.namespace in %s" (uniq . | toJson)) }}{{ end -}}
{{- if or (not .Values.namespaces) (include "runner-gate.selectsByLabel" .) }}{{ $allowed = append $allowed (join " && " $selected) }}{{ end -}}
{{- join " || " $allowed -}}
{{- end -}}

{{/*
A policy on our own account's calls, and its binding.
Takes root, suffix, calls (each a group, a resource and a verb) and validations (each an expression and a message).
*/}}
{{- define "runner-gate.policy" -}}
{{- $name := include "runner-gate.name" .root -}}
{{- $metadata := include "runner-gate.metadata" (dict "root" .root "namespace" false "suffix" .suffix) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, because server-side apply treats this whole field as one value.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      {{- range .calls }}
      - apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        resources: [{{ .resource }}]
        operations: [{{ ternary "UPDATE" (upper .verb) (eq .verb "patch") }}]
        scope: Namespaced
      {{- end }}
  matchConditions:
    - name: our-account
      expression: request.userInfo.username == "system:serviceaccount:{{ .root.Release.Namespace }}:{{ $name }}"
  validations:
    {{- range .validations }}
    - expression: {{ quote .expression }}
      reason: Forbidden
      message: {{ .message }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ $name }}{{ .suffix }}
  validationActions: [Deny]
{{- end -}}
