namespaces: []
mode: enforce
restartPolicy: Never
rules: {}
cleanup: {}
cluster:
  dryRun: true
  lookUpSecrets: false
  timeout: 2s
systems:
  scaleSets: true
  legacyArc: true
  tekton: true
  kueue: true
  labelled: true
presets: []
dryRunClusterWide: false
failurePolicy: Ignore
installCrd: true
image:
  repository: localhost/runner-gate
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
certificates:
  mode: self
  issuerRef: {}
  secretName: ""
  caBundle: ""
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 384Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
extraArgs: []
extraEnv: []
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
