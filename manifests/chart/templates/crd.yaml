{{- /* A template, because Helm never upgrades what is in crds/. */ -}}
{{- if .Values.installCrd }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $metadata := dict "annotations" (merge (dict "helm.sh/resource-policy" "keep") (.Values.commonAnnotations | default dict)) }}
{{- with .Values.commonLabels }}{{ $_ := set $metadata "labels" . }}{{ end }}
{{- merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
