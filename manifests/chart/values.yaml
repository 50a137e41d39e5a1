## The config file

# Namespaces to cover, by name. Include that of ARC's controller, where its listeners run.
# With neither a list nor a selector, all namespaces are covered.
# The values of this section become the config file, and a change to them rolls the pods.
namespaces: []
# Namespaces to cover as well, by label: `matchLabels` and `matchExpressions`. A new one needs no upgrade.
namespaceSelector: {}
# `enforce`, `warn` (allow, with warnings) or `audit` (log and count). The namespace label `runner-gate.io/mode` can lower it.
mode: enforce
# The default for runner pods: `Never`, `OnFailure`, or `Always` for no defaulting.
restartPolicy: Never
# For an invalid scale set that is being created: `deny`, `warn`, or `auto`, which warns where Flux would uninstall the release.
firstInstall: auto
# Rule ids, each with `deny`, `warn` or `off`. `runner-gate rules` lists the ids.
rules: {}
# `mode` (`act`, `report` or `off`), `removalsPerMinute` and `grace`. Unset, it acts under `mode: enforce` and else reports.
# The rights to remove runners are granted only while it acts. Write durations as `30s`, `5m` or `1h30m`.
cleanup: {}
cluster:
  # Try each new or changed template as a dry-run Pod. Grants the right to create pods, as dry runs only.
  dryRun: true
  # Check that Secrets and their keys exist. Grants the right to read Secrets in covered namespaces.
  lookUpSecrets: false
  # From `1s` to `25s`, or milliseconds. The API server waits 3 s longer than this for a template's verdict.
  timeout: 2s
  # Systems whose controller is exempt from Pod Security by its user name, such as `[scaleSets]`.
  podSecurityExempt: []
diagnostics:
  # Read the logs of listeners and runners, to recognise known failures. Grants the right to read logs.
  logTail: true
trials:
  # Start one real pod from each untried template of a pool that is annotated `runner-gate.io/trial: "true"`.
  # Grants the rights to create and delete such pods, and to read logs.
  enabled: false
  # How many trials may run at once, from 1 to 10.
  atOnce: 2
  # How long a trial may take.
  timeout: 10m
protectJobs:
  # Keep drains off the busy runners of pools that are annotated `runner-gate.io/protect-jobs: "true"`.
  # Grants the rights to label pods and to create a PodDisruptionBudget.
  enabled: false
  # How long one job is protected at most.
  maxDuration: 6h
metrics:
  # Whether metrics name the pool. If not, the pools of one namespace share their series.
  poolLabel: true
systems:
  # ARC's scale sets. A system that is off is neither registered with the API server nor granted permissions.
  scaleSets: true
  # ARC's RunnerDeployments and RunnerSets.
  legacyArc: true
  # Tekton's TaskRuns and PipelineRuns.
  tekton: true
  # The Workloads with which Kueue queues runners.
  kueue: true
  # Pods and Jobs with the label `runner-gate.io/runner: "true"`.
  labelled: true
# Other CI systems whose pods are checked and reported on, such as `[gitlab, buildkite]`. The schema lists them all.
presets: []

## Permissions and registration

# With neither `namespaces` nor a selector, grant the right to create pods everywhere, which the dry run needs.
dryRunClusterWide: false
# With a list of `namespaces`, grant list and watch everywhere, so that one set of watches serves them all.
# Writes stay within the list. `auto` grants it for more than 50 namespaces, each of which would cost about 1 MiB.
watchClusterWide: auto
# `Ignore` lets everything through while runner-gate is down. `Fail` stops runners until it is back.
failurePolicy: Ignore
# Install and upgrade the RunnerReport CRD. It is kept on uninstall. Set it to `false` for a second release.
installCrd: true
# Let Helm run `runner-gate retire` as a Job after an uninstall, and after protection is switched off.
retireHook: true
rbac:
  # Use one ClusterRole even for a list of `namespaces`, so that they may be created after the install.
  clusterWide: false
  # Read namespaces, nodes and storage classes, and retire the reports of a namespace that leaves the list.
  # `namespaceSelector` and the label `runner-gate.io/mode` need this.
  clusterReads: true
  # Let whoever may view a namespace read its RunnerReports.
  aggregateToView: true
certificates:
  # Who issues the webhook's certificate: `self`, `certManager` or `files`.
  mode: self
  # For `certManager`: the issuer, which must put `ca.crt` in its Secrets. Empty makes a private CA.
  issuerRef: {}
  # For `files`: a Secret with `tls.crt` and `tls.key`.
  secretName: ""
  # For `files`: the PEM text of the CA that signed them.
  caBundle: ""

## The pods

image:
  # A released chart names the image of its release here.
  repository: localhost/runner-gate
  # Empty is the chart's `appVersion`. It may end in `@sha256:...`.
  tag: ""
  # As in a container.
  pullPolicy: IfNotPresent
# As in a pod.
imagePullSecrets: []
# Every replica answers reviews, and one of them leads the watcher.
replicas: 2
resources:
  # Of each replica.
  requests: {cpu: 50m, memory: 64Mi}
  # Of each replica.
  limits: {memory: 256Mi}
# As in a pod.
priorityClassName: ""
# As in a pod. `kubernetes.io/os: linux` is added.
nodeSelector: {}
# As in a pod.
tolerations: []
# As in a pod.
affinity: {}
# Empty spreads the replicas over nodes where it can. A constraint with no `labelSelector` gets that of the replicas.
topologySpreadConstraints: []
podSecurityContext:
  # No user is set, so that OpenShift can assign one. The image's own is 65532. Any other field may be added.
  runAsNonRoot: true
  # As Pod Security's restricted profile asks.
  seccompProfile: {type: RuntimeDefault}
securityContext:
  # As the restricted profile asks. Any other field may be added.
  allowPrivilegeEscalation: false
  # runner-gate writes no file.
  readOnlyRootFilesystem: true
  # As the restricted profile asks.
  capabilities: {drop: [ALL]}
# More flags for `runner-gate serve`.
extraArgs: []
# More env entries, such as `RUST_LOG`.
extraEnv: []

## Network

ports:
  # The webhook's port. The firewall of a private GKE cluster lets the API server reach 10250, and not 8443.
  https: 8443
  # The port of health checks and metrics.
  admin: 8080
# `"::"` on an IPv6 cluster.
listenAddress: 0.0.0.0
# For an API server that cannot reach pod addresses, as on EKS with an overlay network.
hostNetwork: false
networkPolicy:
  # Limit incoming traffic to the two ports.
  enabled: false
  # NetworkPolicy peers that may call the webhook. Empty admits any.
  webhookFrom: []
  # NetworkPolicy peers that may reach the admin port. Empty admits any.
  metricsFrom: []
  # NetworkPolicy egress rules, which must let the pods reach the API server. Empty leaves outgoing traffic alone.
  egress: []

## Monitoring

serviceMonitor:
  # A ServiceMonitor, which needs the Prometheus Operator's CRDs.
  enabled: false
  # Those by which your Prometheus selects it.
  labels: {}
alerts:
  # A PrometheusRule, which needs the same CRDs and Prometheus 2.42 or later.
  enabled: false
  # Those by which your Prometheus selects it.
  labels: {}
dashboard:
  # A ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  # Those by which the sidecar selects it.
  labels: {grafana_dashboard: "1"}

## Labels and annotations

# On every object, and on the pods. No selector changes with them.
commonLabels: {}
# On every object, and on the pods.
commonAnnotations: {}
# On the pods.
podLabels: {}
# On the pods.
podAnnotations: {}
# On the Deployment.
deploymentAnnotations: {}
# On the Service.
serviceAnnotations: {}
# On the ServiceAccount.
serviceAccountAnnotations: {}
# On both webhook configurations.
webhookAnnotations: {}
