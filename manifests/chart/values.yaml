# These values become the config file. A change to them rolls the pods.

# Namespaces to cover; each must exist. Empty covers all, with a ClusterRole in place of Roles.
namespaces: []
# enforce | warn (allow, with warnings) | audit (log and count)
mode: enforce
# Default for runner pods: Never | OnFailure | Always (no defaulting)
restartPolicy: Never
# Rule id: deny | warn | off. `runner-gate rules` lists the ids.
rules: {}
# mode (act | report | off), removalsPerMinute and grace. Unset, it acts under `mode: enforce` and else reports.
cleanup: {}
cluster:
  # Try each new or changed template as a dry-run Pod. Grants the right to create pods in `namespaces`.
  dryRun: true
  # Check that Secrets and their keys exist. Grants the right to read Secrets in covered namespaces.
  lookUpSecrets: false
  # 1s to 25s, or milliseconds. The API server waits 3 s longer than this for a template's verdict.
  timeout: 2s
# A system that is off is neither registered with the API server nor granted permissions.
systems:
  scaleSets: true
  legacyArc: true
  tekton: true
  kueue: true
  labelled: true
# Any of gitlab, buildkite, argo, jenkins, woodpecker.
presets: []

# The rest shapes the installation.

# With `namespaces` empty, grant the right to create pods everywhere, which the dry run needs.
dryRunClusterWide: false
# Ignore lets everything through while runner-gate is down. Fail stops runners until it is back.
failurePolicy: Ignore
# Install and upgrade the RunnerReport CRD. It is kept on uninstall.
installCrd: true

image:
  # No image is published: build the Dockerfile and push it to a registry of yours.
  repository: localhost/runner-gate
  # Empty is the chart's appVersion. May end in @sha256:...
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

certificates:
  # self | certManager | files
  mode: self
  # certManager: the issuer, which must put ca.crt in its Secrets. Empty makes a private CA.
  issuerRef: {}
  # files: a Secret with tls.crt and tls.key, and the PEM text of the CA that signed them.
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
# More flags for `runner-gate serve`, and more env entries, such as RUST_LOG.
extraArgs: []
extraEnv: []

# The first two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Limits incoming traffic to the two ports. Each list holds NetworkPolicy peers; empty admits any.
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
