{{- $name := include "runner-gate.name" . -}}
# RBAC cannot grant a dry run alone. This policy takes back the rest of the right to create pods.
# It is installed even where the chart grants no such right, so that it also covers one granted by hand.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "runner-gate.metadata" (dict "root" . "namespace" false "suffix" "-dry-run-only") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, because server-side apply treats this whole field as one value.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  matchConditions:
    - name: our-account
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  validations:
    - expression: has(request.dryRun) && request.dryRun
      reason: Forbidden
      message: runner-gate may create pods only as a dry run
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "runner-gate.metadata" (dict "root" . "namespace" false "suffix" "-dry-run-only") }}
spec:
  policyName: {{ $name }}-dry-run-only
  validationActions: [Deny]
{{- if and (include "runner-gate.isClusterWide" .) (include "runner-gate.removals" .) }}
{{- $labels := "namespaceObject.metadata.labels" }}
{{- $selected := list "request.namespace != 'kube-system'" }}
{{- range include "runner-gate.namespaceExpressions" . | fromJsonArray }}
  {{- $test := printf "%q in %s" .key $labels }}
  {{- if .values }}{{ $test = printf "%s && %s[%q] in %s" $test $labels .key (toJson .values) }}{{ end }}
  {{- $selected = append $selected (printf "%s(%s)" (ternary "" "!" (has .operator (list "In" "Exists"))) $test) }}
{{- end }}
{{- $allowed := list }}
{{- with .Values.namespaces }}{{ $allowed = append $allowed (printf "request.namespace in %s" (uniq . | toJson)) }}{{ end }}
{{- if or (not .Values.namespaces) (include "runner-gate.selectsByLabel" .) }}{{ $allowed = append $allowed (join " && " $selected) }}{{ end }}
---
# RBAC cannot leave a namespace out of a ClusterRole. This policy confines removals to the covered ones.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "runner-gate.metadata" (dict "root" . "namespace" false "suffix" "-removals") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      {{- range include "runner-gate.removals" . | fromYamlArray }}
      - apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        resources: [{{ .resource }}]
        operations: [{{ ternary "DELETE" "UPDATE" (eq .verb "delete") }}]
        scope: Namespaced
      {{- end }}
  matchConditions:
    - name: our-account
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  validations:
    - expression: {{ join " || " $allowed | quote }}
      reason: Forbidden
      message: runner-gate may remove runners only in the namespaces that it covers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "runner-gate.metadata" (dict "root" . "namespace" false "suffix" "-removals") }}
spec:
  policyName: {{ $name }}-removals
  validationActions: [Deny]
{{- end }}
