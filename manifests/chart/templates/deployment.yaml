{{- $name := include "runner-gate.name" . -}}
{{- $mounted := get (dict "certManager" (printf "%s-issued" $name) "files" .Values.certificates.secretName) .Values.certificates.mode -}}
{{- $https := include "runner-gate.httpsPort" . -}}
{{- $admin := include "runner-gate.adminPort" . -}}
{{- $address := .Values.listenAddress | default "0.0.0.0" -}}
{{- if contains ":" $address }}{{ $address = printf "[%s]" $address }}{{ end -}}
{{- if eq $https $admin }}{{ fail "ports.https and ports.admin must differ" }}{{ end -}}
{{- if and .Values.hostNetwork (has "10250" (list $https $admin)) }}{{ fail "with hostNetwork, port 10250 is the kubelet's: choose other ports" }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "runner-gate.metadata" (dict "root" . "annotations" .Values.deploymentAnnotations) }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # A node has room for one replica, and there may be no spare node.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "runner-gate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "runner-gate.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- /* The config is read once, at start. */}}
        {{- merge (dict "checksum/config" (include "runner-gate.config" . | sha256sum)) (.Values.podAnnotations | default dict) (.Values.commonAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "runner-gate.podSettings" . | nindent 6 }}
      terminationGracePeriodSeconds: 30
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        {{- $overNodes := dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "matchLabelKeys" (list "pod-template-hash") }}
        {{- $replicas := dict "matchLabels" (include "runner-gate.selector" . | fromYaml) }}
        {{- range .Values.topologySpreadConstraints | default (list $overNodes) }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $replicas) | toYaml | indent 10 | trim }}
        {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: runner-gate
          {{- include "runner-gate.image" . | nindent 10 }}
          args:
            - serve
            - --name={{ $name }}
            - --lease-namespace={{ .Release.Namespace }}
            - --config=/etc/runner-gate/config/config.yaml
            {{- if $mounted }}
            - --cert-dir=/etc/runner-gate/tls
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            # glibc's default, but fixed. It would rise after the first large review or list, and freed memory would stay.
            - {name: MALLOC_MMAP_THRESHOLD_, value: "131072"}
            {{- if ne (printf "%s:%s" $address $https) "0.0.0.0:8443" }}
            - {name: RUNNER_GATE_LISTEN, value: "{{ $address }}:{{ $https }}"}
            {{- end }}
            {{- if ne (printf "%s:%s" $address $admin) "0.0.0.0:8080" }}
            - {name: RUNNER_GATE_ADMIN_LISTEN, value: "{{ $address }}:{{ $admin }}"}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ $https }}}
            - {name: admin, containerPort: {{ $admin }}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "runner-gate.securityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/runner-gate/config, readOnly: true}
            {{- if $mounted }}
            - {name: tls, mountPath: /etc/runner-gate/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if $mounted }}
        - name: tls
          secret: {secretName: {{ quote $mounted }}}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "runner-gate.metadata" (dict "root" . "annotations" .Values.serviceAnnotations) }}
spec:
  selector:
    {{- include "runner-gate.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: admin, port: 8080, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "runner-gate.metadata" (dict "root" .) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "runner-gate.selector" . | nindent 6 }}
