{{- /* A template, because Helm never upgrades what is in crds/. */ -}}
{{- if .Values.installCrd }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- merge $crd (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
