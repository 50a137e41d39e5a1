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
