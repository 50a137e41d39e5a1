{{- /*
`runner-gate retire`, after an uninstall and after the upgrade that switches protection off. By then the replicas have
lost their rights, so it has an account of its own for those seconds.

It is rendered only where Helm sees a cluster with its controllers. Whoever applies the output of `helm template` would
otherwise run it at once.
*/ -}}
{{- if and (dig "retireHook" true .Values.AsMap) (lookup "v1" "ConfigMap" "kube-system" "kube-root-ca.crt") -}}
{{- $name := include "runner-gate.name" . -}}
{{- $protects := include "runner-gate.protectsJobs" . -}}
{{- $hooks := list (dict "event" "post-delete" "suffix" "-retire" "only" (ternary "reports" "" (empty $protects))) -}}
{{- if and (not $protects) (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" (printf "%s-protection" $name)) -}}
  {{- $hooks = append $hooks (dict "event" "post-upgrade" "suffix" "-unprotect" "only" "protection") -}}
{{- end -}}
{{- range $hooks }}
{{- $hook := dict "helm.sh/hook" .event "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $namespaced := dict "root" $ "suffix" .suffix "annotations" $hook }}
{{- $clusterWide := dict "root" $ "suffix" .suffix "annotations" $hook "namespace" false }}
{{- $account := printf "%s%s" $name .suffix }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "runner-gate.metadata" $namespaced }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "runner-gate.metadata" $clusterWide }}
rules:
  {{- if ne .only "protection" }}
  {{- include "runner-gate.retirementRules" $ | nindent 2 }}
  {{- end }}
  {{- if ne .only "reports" }}
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [{{ $name }}-protection], verbs: [get, list, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "runner-gate.metadata" $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
{{ include "runner-gate.metadata" (dict "root" $ "suffix" .suffix "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook)) }}
spec:
  activeDeadlineSeconds: 120
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- $labels := merge (dict "app.kubernetes.io/name" "runner-gate-retire") (include "runner-gate.labels" $ | fromYaml) }}
        {{- merge $labels ($.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) ($.Values.podAnnotations | default dict) ($.Values.commonAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- set (include "runner-gate.podSettings" $ | fromYaml) "serviceAccountName" $account | toYaml | nindent 6 }}
      containers:
        - name: retire
          {{- include "runner-gate.image" $ | nindent 10 }}
          args: [retire, --name={{ $name }}{{ with .only }}, --only={{ . }}{{ end }}]
          resources:
            {{- toYaml $.Values.resources | nindent 12 }}
          securityContext:
            {{- include "runner-gate.securityContext" $ | nindent 12 }}
{{- end }}
{{- end }}
