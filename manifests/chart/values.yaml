# These values become the config file. A change to them rolls the pods.

# Namespaces to cover, by name. Include that of ARC's controller, where its listeners run.
# With neither a list nor a selector, all namespaces are covered.
namespaces: []
# Namespaces to cover as well, by label: matchLabels and matchExpressions. A new one needs no upgrade.
namespaceSelector: {}
# enforce | warn (allow, with warnings) | audit (log and count). The namespace label runner-gate.io/mode can lower it.
mode: enforce
# Default for runner pods: Never | OnFailure | Always (no defaulting)
restartPolicy: Never
# An invalid scale set that is being created: deny, warn, or auto (warn where Flux would uninstall the release, else deny)
firstInstall: auto
# Rule id: deny | warn | off. `runner-gate rules` lists the ids.
rules: {}
# mode (act | report | off), removalsPerMinute and grace. Unset, it acts under `mode: enforce` and else reports.
# The rights to remove runners are granted only while it acts.
cleanup: {}
cluster:
  # Try each new or changed template as a dry-run Pod. Grants the right to create pods, as dry runs only.
  dryRun: true
  # Check that Secrets and their keys exist. Grants the right to read Secrets in covered namespaces.
  lookUpSecrets: false
  # 1s to 25s, or milliseconds. The API server waits 3 s longer than this for a template's verdict.
  timeout: 2s
  # Systems whose controller is exempt from Pod Security by its user name, such as [scaleSets].
  podSecurityExempt: []
diagnostics:
  # Quote the last log lines of a failing listener, and of a runner that ended without a job. Grants the right to read logs.
  logTail: true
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

# With neither `namespaces` nor a selector, grant the right to create pods everywhere, which the dry run needs.
dryRunClusterWide: false
# With a list of `namespaces`, grant list and watch everywhere, so that one set of watches serves them all.
# Writes stay within the list. `auto` grants it for more than 50 namespaces, each of which would cost about 1 MiB.
watchClusterWide: auto
# Ignore lets everything through while runner-gate is down. Fail stops runners until it is back.
failurePolicy: Ignore
# Install and upgrade the RunnerReport CRD. It is kept on uninstall.
installCrd: true

rbac:
  # Use one ClusterRole even for a list of `namespaces`, so that they may be created after the install.
  clusterWide: false
  # Read namespaces and storage classes. `namespaceSelector` and the label runner-gate.io/mode need this.
  clusterReads: true
  # Let whoever may view a namespace read its RunnerReports.
  aggregateToView: true

image:
  # A released chart names the image of its release here.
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
  limits: {memory: 256Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes where it can. A constraint with no labelSelector gets that of the replicas.
topologySpreadConstraints: []
# No user is set, so that OpenShift can assign one. The image's own is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# The pods' ports. The firewall of a private GKE cluster lets the API server reach 10250, and not 8443.
ports:
  https: 8443
  admin: 8080
# "::" on an IPv6 cluster.
listenAddress: 0.0.0.0
# For an API server that cannot reach pod addresses, as on EKS with an overlay network.
hostNetwork: false

# On every object, and on the pods.
commonLabels: {}
commonAnnotations: {}
podAnnotations: {}
podLabels: {}
deploymentAnnotations: {}
serviceAnnotations: {}
serviceAccountAnnotations: {}
# On both webhook configurations.
webhookAnnotations: {}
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
  # NetworkPolicy egress rules, which must let the pods reach the API server. Empty leaves outgoing traffic alone.
  egress: []
