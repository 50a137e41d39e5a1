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
{{ include "runner-gate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* Takes root and, optionally, suffix, labels, and namespace (false for a cluster-scoped object). */}}
{{- define "runner-gate.metadata" -}}
metadata:
  name: {{ include "runner-gate.name" .root }}{{ .suffix }}
  {{- with ternary .namespace .root.Release.Namespace (hasKey . "namespace") }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- merge (include "runner-gate.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
{{- end -}}

{{/* Helm reads an unquoted `off` as false. runner-gate takes either; the word is kinder to whoever reads the file. */}}
{{- define "runner-gate.config" -}}
{{- $config := pick .Values "namespaces" "mode" "restartPolicy" "rules" "cleanup" "cluster" "systems" "presets" | deepCopy -}}
{{- range $section := list ($config.rules | default dict) ($config.cleanup | default dict) -}}
  {{- range $key, $value := $section -}}
    {{- if kindIs "bool" $value }}{{ $_ := set $section $key "off" }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
