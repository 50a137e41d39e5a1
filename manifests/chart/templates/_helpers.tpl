{{/* The name of the Deployment, Service, Lease and webhook configurations, with room for a suffix. */}}
{{- define "runner-gate.name" -}}
{{- $name := ternary .Release.Name (printf "runner-gate-%s" .Release.Name) (hasPrefix "runner-gate" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 50 | trimAll "-" -}}
{{- end -}}

{{- define "runner-gate.selector" -}}
app.kubernetes.io/name: runner-gate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "runner-gate.labels" -}}
{{- $version := dict "app.kubernetes.io/version" .Chart.AppVersion -}}
{{- merge (include "runner-gate.selector" . | fromYaml) $version (.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{- define "runner-gate.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/*
`helm upgrade --reuse-values` brings the values of the older chart in place of this one's. So a value that was added
after the first release is read with its default beside it, as here.
*/}}
{{- define "runner-gate.httpsPort" }}{{ dig "ports" "https" 8443 .Values.AsMap }}{{ end -}}
{{- define "runner-gate.adminPort" }}{{ dig "ports" "admin" 8080 .Values.AsMap }}{{ end -}}

{{/* What the replicas and the test's pod have in common. */}}
{{- define "runner-gate.podSettings" -}}
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
serviceAccountName: {{ include "runner-gate.name" . }}
enableServiceLinks: false
securityContext:
  {{- dig "podSecurityContext" $restricted .Values.AsMap | toYaml | nindent 2 }}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "tolerations" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "runner-gate.securityContext" -}}
{{- $restricted := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
{{- dig "securityContext" $restricted .Values.AsMap | toYaml -}}
{{- end -}}

{{/* The namespace selector as one JSON list of expressions, which is empty if there is no selector. */}}
{{- define "runner-gate.namespaceExpressions" -}}
{{- $expressions := list -}}
{{- with .Values.namespaceSelector -}}
  {{- range $key, $value := .matchLabels -}}
    {{- $expressions = append $expressions (dict "key" $key "operator" "In" "values" (list $value)) -}}
  {{- end -}}
  {{- range .matchExpressions }}{{ $expressions = append $expressions . }}{{ end -}}
{{- end -}}
{{- toJson $expressions -}}
{{- end -}}

{{/* The next five are "true" or empty. */}}
{{- define "runner-gate.selectsByLabel" -}}
{{- if include "runner-gate.namespaceExpressions" . | fromJsonArray }}true{{ end -}}
{{- end -}}

{{- define "runner-gate.isClusterWide" -}}
{{- if or (not .Values.namespaces) (include "runner-gate.selectsByLabel" .) (dig "rbac" "clusterWide" false .Values.AsMap) }}true{{ end -}}
{{- end -}}

{{- define "runner-gate.removesRunners" -}}
{{- $implied := ternary "act" "report" (eq .Values.mode "enforce") -}}
{{- if eq (dig "mode" $implied (.Values.cleanup | default dict) | toString) "act" }}true{{ end -}}
{{- end -}}

{{- define "runner-gate.runsTrials" -}}
{{- if dig "trials" "enabled" false .Values.AsMap }}true{{ end -}}
{{- end -}}

{{- define "runner-gate.protectsJobs" -}}
{{- if dig "protectJobs" "enabled" false .Values.AsMap }}true{{ end -}}
{{- end -}}

{{/* The rows of the presets that are on, by name, as JSON. */}}
{{- define "runner-gate.presets" -}}
{{- $rows := dict -}}
{{- range $name, $row := (.Files.Get "files/names.json" | fromJson).presets -}}
  {{- if has $name $.Values.presets }}{{ $_ := set $rows $name $row }}{{ end -}}
{{- end -}}
{{- toJson $rows -}}
{{- end -}}

{{/* The listed namespaces that do not exist, as a JSON list. It is empty where Helm has no cluster to ask. */}}
{{- define "runner-gate.missingNamespaces" -}}
{{- $missing := list -}}
{{- if and .Values.namespaces (not (include "runner-gate.isClusterWide" .)) (lookup "v1" "Namespace" "" "kube-system") -}}
  {{- range without (uniq .Values.namespaces) .Release.Namespace -}}
    {{- $namespace := lookup "v1" "Namespace" "" . -}}
    {{- if or (not $namespace) $namespace.metadata.deletionTimestamp }}{{ $missing = append $missing . }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toJson $missing -}}
{{- end -}}

{{/* Takes root and, optionally, suffix, labels, annotations, and namespace (false for a cluster-scoped object). */}}
{{- define "runner-gate.metadata" -}}
metadata:
  name: {{ include "runner-gate.name" .root }}{{ .suffix }}
  {{- with ternary .namespace .root.Release.Namespace (hasKey . "namespace") }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- merge (include "runner-gate.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with merge (dict) (.annotations | default dict) (.root.Values.commonAnnotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* Helm reads an unquoted `off` as false. runner-gate takes either; the word is kinder to whoever reads the file. */}}
{{- define "runner-gate.config" -}}
{{- $config := pick .Values "namespaces" "mode" "restartPolicy" "rules" "cleanup" "cluster" "systems" "presets" | deepCopy -}}
{{- /* Newer keys are left out while they have their defaults, so that an older image can read the file. */ -}}
{{- if include "runner-gate.selectsByLabel" . }}{{ $_ := set $config "namespaceSelector" .Values.namespaceSelector }}{{ end -}}
{{- if not (dig "diagnostics" "logTail" true .Values.AsMap) }}{{ $_ := set $config "diagnostics" .Values.diagnostics }}{{ end -}}
{{- if ne (.Values.firstInstall | default "auto") "auto" }}{{ $_ := set $config "firstInstall" .Values.firstInstall }}{{ end -}}
{{- if include "runner-gate.runsTrials" . }}{{ $_ := set $config "trials" .Values.trials }}{{ end -}}
{{- if include "runner-gate.protectsJobs" . }}{{ $_ := set $config "protectJobs" .Values.protectJobs }}{{ end -}}
{{- if not (dig "metrics" "poolLabel" true .Values.AsMap) }}{{ $_ := set $config "metrics" .Values.metrics }}{{ end -}}
{{- if not (dig "rbac" "clusterReads" true .Values.AsMap) }}{{ $_ := set $config.cluster "namespaceLabels" false }}{{ end -}}
{{- if not $config.cluster.podSecurityExempt }}{{ $_ := unset $config.cluster "podSecurityExempt" }}{{ end -}}
{{- range $section := list ($config.rules | default dict) ($config.cleanup | default dict) -}}
  {{- range $key, $value := $section -}}
    {{- if kindIs "bool" $value }}{{ $_ := set $section $key "off" }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
