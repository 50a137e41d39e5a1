{{- $name := include "runner-gate.name" . -}}
{{- if eq .Values.certificates.mode "self" }}
# runner-gate fills this Secret. It has no data here, so that applying it again changes nothing.
apiVersion: v1
kind: Secret
{{ include "runner-gate.metadata" (dict "root" . "suffix" "-tls") }}
type: Opaque
{{- else if eq .Values.certificates.mode "certManager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "runner-gate.metadata" (dict "root" .) }}
spec:
  secretName: {{ $name }}-issued
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef:
    {{- .Values.certificates.issuerRef | default (dict "name" (printf "%s-ca" $name)) | toYaml | nindent 4 }}
{{- if not .Values.certificates.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "runner-gate.metadata" (dict "root" . "suffix" "-self-signed") }}
spec:
  selfSigned: {}
---
# The CA keeps its key when renewed, so the old and the new caBundle both verify the old and the new leaf.
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "runner-gate.metadata" (dict "root" . "suffix" "-ca") }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 43800h0m0s
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef:
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "runner-gate.metadata" (dict "root" . "suffix" "-ca") }}
spec:
  ca:
    secretName: {{ $name }}-ca
{{- end }}
{{- end }}
