# Generated from manifests/chart by manifests/render.sh. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: runner-gate
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: runnerreports.runner-gate.io
spec:
  group: runner-gate.io
  names:
    kind: RunnerReport
    listKind: RunnerReportList
    plural: runnerreports
    singular: runnerreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="TemplateValid")].status
      name: Valid
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="TemplateProven")].status
      name: Proven
      priority: 0
      type: string
    - jsonPath: .status.working
      name: Working
      priority: 0
      type: integer
    - jsonPath: .status.waitingJobs
      name: Waiting
      priority: 0
      type: integer
    - jsonPath: .status.blocked
      name: Blocked
      priority: 0
      type: integer
    - jsonPath: .status.cause
      name: Cause
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="CleanupPaused")].status
      name: Paused
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .status.busy
      name: Busy
      priority: 1
      type: integer
    - jsonPath: .spec.system
      name: System
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Whether one pool of runners can run jobs, and if not, why.
        properties:
          spec:
            description: Which pool this report is about.
            properties:
              kind:
                description: The kind of the pool. Absent for runners that have no
                  lasting owner.
                nullable: true
                type: string
              name:
                description: The name of the pool.
                nullable: true
                type: string
              system:
                description: The CI system, by its name in runner-gate's config.
                type: string
            type: object
          status:
            description: What runner-gate knows of the pool. It overwrites any edit.
            properties:
              blocked:
                description: Runners that cannot be created or started, or that have
                  died.
                minimum: 0
                type: integer
              budget:
                description: The clean-up budget. It is written before each removal,
                  so that a new leader carries on from it.
                properties:
                  attempts:
                    description: Removals made during the present pause.
                    minimum: 0
                    type: integer
                  awaiting:
                    description: Removals whose replacement has not started.
                    items:
                      properties:
                        at:
                          description: When the runner was removed.
                          type: string
                        createdFrom:
                          description: A replacement was created at this time or later,
                            by the API server's clock.
                          type: string
                        excluded:
                          description: The uids of runners that are that new, but
                            are not the replacement.
                          items:
                            type: string
                          type: array
                        family:
                          description: The uid of the runner's controller, in a pool
                            of unrelated runners.
                          type: string
                        replacement:
                          description: The uid of the replacement, once it has come.
                          nullable: true
                          type: string
                      type: object
                    type: array
                  lastRemoval:
                    description: The latest removal that awaits its outcome.
                    nullable: true
                    type: string
                  recent:
                    description: The times of the latest removals, for the rate limits.
                    items:
                      type: string
                    type: array
                  template:
                    description: A fingerprint of the template that replacements are
                      made from. When it changes, a pause ends.
                    type: string
                type: object
              busy:
                description: Runners that have a job.
                minimum: 0
                nullable: true
                type: integer
              cause:
                description: Why the pool is not ready, or else the commonest cause.
                nullable: true
                type: string
              causes:
                additionalProperties:
                  minimum: 0
                  type: integer
                description: Blocked runners by cause.
                type: object
              checkedTemplate:
                description: A fingerprint of what `TemplateValid` is about, once
                  the cluster has been asked.
                type: string
              cleanup:
                description: The clean-up settings in force for these causes, as in
                  runner-gate's config.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: '`Ready`, `TemplateValid`, `TemplateProven`, `PodsCreated`,
                  `PodsStarting` and `CleanupPaused`.'
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: '`True`, `False` or `Unknown`.'
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              episodes:
                description: When the pool was not ready, at its maximum, or not watched.
                  Newest first.
                items:
                  properties:
                    cause:
                      type: string
                    from:
                      type: string
                    kind:
                      description: '`NotReady`, `AtMaximum` or `NotWatched`.'
                      type: string
                    to:
                      description: Absent while it lasts.
                      nullable: true
                      type: string
                  type: object
                type: array
              failingListeners:
                description: Pods that failed in a row.
                nullable: true
                properties:
                  advice:
                    description: What to do, if its log showed a known failure.
                    type: string
                  cause:
                    description: The cause of the last failure.
                    type: string
                  count:
                    description: How many pods have failed.
                    minimum: 0
                    type: integer
                  last:
                    description: When the last pod failed.
                    type: string
                  lastCreated:
                    description: When the last pod was created.
                    type: string
                  lifetimeSeconds:
                    description: The longest that one of them ran.
                    type: integer
                  message:
                    description: The evidence for it.
                    type: string
                  runners:
                    description: The last two runners that failed.
                    items:
                      type: string
                    type: array
                  since:
                    description: When the first pod failed.
                    type: string
                type: object
              failingRunners:
                description: Pods that failed in a row.
                nullable: true
                properties:
                  advice:
                    description: What to do, if its log showed a known failure.
                    type: string
                  cause:
                    description: The cause of the last failure.
                    type: string
                  count:
                    description: How many pods have failed.
                    minimum: 0
                    type: integer
                  last:
                    description: When the last pod failed.
                    type: string
                  lastCreated:
                    description: When the last pod was created.
                    type: string
                  lifetimeSeconds:
                    description: The longest that one of them ran.
                    type: integer
                  message:
                    description: The evidence for it.
                    type: string
                  runners:
                    description: The last two runners that failed.
                    items:
                      type: string
                    type: array
                  since:
                    description: When the first pod failed.
                    type: string
                type: object
              hours:
                description: Counts for each hour in which a runner started or took
                  a job. They are written when something else is.
                items:
                  properties:
                    from:
                      type: string
                    interrupted:
                      items:
                        properties:
                          cause:
                            type: string
                          jobs:
                            minimum: 0
                            type: integer
                        type: object
                      type: array
                    jobs:
                      description: Jobs taken.
                      minimum: 0
                      type: integer
                    phases:
                      additionalProperties:
                        minimum: 0
                        type: integer
                      description: The seconds that all those starts spent in each
                        phase.
                      type: object
                    starts:
                      description: Starts of about the same length, counted together.
                      items:
                        properties:
                          runners:
                            minimum: 0
                            type: integer
                          seconds:
                            description: Their sum.
                            minimum: 0
                            type: integer
                        type: object
                      type: array
                  type: object
                type: array
              idle:
                description: Runners that run and have no job.
                minimum: 0
                nullable: true
                type: integer
              listenerNamespace:
                description: Where the pool's listener was last seen.
                type: string
              managedBy:
                description: The namespace and name of the install of runner-gate
                  that writes this report.
                type: string
              message:
                description: The evidence for that cause.
                nullable: true
                type: string
              poolCauses:
                additionalProperties:
                  type: string
                description: The causes that concern the pool as a whole, each with
                  its evidence.
                type: object
              queued:
                description: Runners that a queue or scheduling gate holds back.
                minimum: 0
                type: integer
              recentFailures:
                description: The last few failures, newest first.
                items:
                  properties:
                    cause:
                      type: string
                    log:
                      description: The last lines of the failed container, only for
                        a pool annotated `runner-gate.io/keep-log-text`.
                      items:
                        type: string
                      type: array
                    message:
                      type: string
                    runner:
                      type: string
                    time:
                      type: string
                  type: object
                type: array
              recentJobs:
                description: Jobs that were interrupted, whose runner took over a
                  minute to start, or that waited through an episode. Newest first.
                items:
                  properties:
                    cause:
                      description: What interrupted it.
                      type: string
                    endedAt:
                      nullable: true
                      type: string
                    job:
                      type: string
                    message:
                      type: string
                    phases:
                      additionalProperties:
                        minimum: 0
                        type: integer
                      description: The seconds that its runner spent in each phase.
                      type: object
                    repository:
                      type: string
                    runId:
                      minimum: 0
                      nullable: true
                      type: integer
                    runner:
                      type: string
                    slowestContainer:
                      description: The init container that took longest.
                      type: string
                    startedAt:
                      description: When the runner took the job.
                      type: string
                  type: object
                type: array
              starting:
                description: Runners on their way.
                minimum: 0
                type: integer
              suspected:
                additionalProperties:
                  type: string
                description: Since when the pool has had no listener (`ListenerAbsent`),
                  and has served no job (`JobsNotTaken`), once that has lasted.
                type: object
              template:
                description: What is known of the pool's present template.
                nullable: true
                properties:
                  changedAt:
                    description: When it took the place of an earlier one, if that
                      was seen.
                    nullable: true
                    type: string
                  changedFields:
                    description: The fields in which it differs from that.
                    items:
                      type: string
                    type: array
                  failure:
                    description: Why the pool does not serve its jobs. It stays until
                      a runner works, although the runners that showed it may go.
                    nullable: true
                    properties:
                      advice:
                        type: string
                      at:
                        description: When the verdict was reached.
                        type: string
                      cause:
                        type: string
                      evidence:
                        type: string
                      since:
                        description: When the trouble began.
                        type: string
                    type: object
                  lastTrial:
                    nullable: true
                    type: string
                  logRead:
                    description: Whether the log of one of its runners has been asked
                      for.
                    type: boolean
                  provenBy:
                    description: '`Runner` or `Trial`, once one has worked.'
                    type: string
                  revision:
                    description: A fingerprint of the template, and of all else that
                      the pool hands to its runners.
                    type: string
                  runnerVersion:
                    description: The version of the runner program, from its image's
                      tag or its log.
                    type: string
                  trials:
                    description: How many trials have ended, and when the last did.
                    minimum: 0
                    type: integer
                type: object
              waitingJobs:
                description: Jobs that no runner has. At the pool's maximum there
                  may be more.
                minimum: 0
                nullable: true
                type: integer
              working:
                description: The sum of `idle` and `busy`.
                minimum: 0
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# RBAC cannot grant a dry run alone. This policy takes back the rest of the right to create pods.
# It is installed even where the chart grants no such right, so that it also covers one granted by hand.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: runner-gate-dry-run-only
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, because server-side apply treats this whole field as one value.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
  matchConditions:
    - name: our-account
      expression: request.userInfo.username == "system:serviceaccount:runner-gate:runner-gate"
  validations:
    - expression: "has(request.dryRun) && request.dryRun"
      reason: Forbidden
      message: runner-gate may create pods only as a dry run
---
# RBAC cannot leave a namespace out of a ClusterRole, or select by label. This policy confines removals.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: runner-gate-removals
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out, because server-side apply treats this whole field as one value.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods]
        operations: [DELETE]
        scope: Namespaced
      - apiGroups: ["actions.github.com"]
        apiVersions: ["*"]
        resources: [ephemeralrunners]
        operations: [DELETE]
        scope: Namespaced
      - apiGroups: ["apps"]
        apiVersions: ["*"]
        resources: [statefulsets]
        operations: [DELETE]
        scope: Namespaced
      - apiGroups: ["tekton.dev"]
        apiVersions: ["*"]
        resources: [taskruns]
        operations: [UPDATE]
        scope: Namespaced
  matchConditions:
    - name: our-account
      expression: request.userInfo.username == "system:serviceaccount:runner-gate:runner-gate"
  validations:
    - expression: "request.namespace != 'kube-system'"
      reason: Forbidden
      message: runner-gate may remove runners only in the namespaces that it covers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: runner-gate-dry-run-only
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: runner-gate-dry-run-only
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: runner-gate-removals
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: runner-gate-removals
  validationActions: [Deny]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner-gate
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runner-gate
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [runner-gate.io], resources: [runnerreports], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [runner-gate.io], resources: [runnerreports/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - apiGroups: [actions.github.com]
    resources: [autoscalingrunnersets, ephemeralrunnersets, ephemeralrunners]
    verbs: [get, list, watch]
  - {apiGroups: [actions.github.com], resources: [autoscalinglisteners], verbs: [list, watch]}
  - {apiGroups: [actions.github.com], resources: [ephemeralrunners/status], verbs: [patch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list, watch]}
  - apiGroups: [actions.summerwind.dev]
    resources: [runners, runnerreplicasets, runnerdeployments, runnersets]
    verbs: [get, list, watch]
  - {apiGroups: [actions.summerwind.dev], resources: [runners/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [tekton.dev], resources: [taskruns, pipelineruns], verbs: [get, list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: ["actions.github.com"], resources: [ephemeralrunners], verbs: [delete]}
  - {apiGroups: ["apps"], resources: [statefulsets], verbs: [delete]}
  - {apiGroups: ["tekton.dev"], resources: [taskruns], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runner-gate-cluster
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runner-gate-ca-bundle
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [runner-gate]
    verbs: [get, patch]
---
# The built-in roles edit and admin include view.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runner-gate-view
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [runner-gate.io], resources: [runnerreports], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: runner-gate
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: runner-gate
subjects:
  - kind: ServiceAccount
    name: runner-gate
    namespace: "runner-gate"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: runner-gate-cluster
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: runner-gate-cluster
subjects:
  - kind: ServiceAccount
    name: runner-gate
    namespace: "runner-gate"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: runner-gate-ca-bundle
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: runner-gate-ca-bundle
subjects:
  - kind: ServiceAccount
    name: runner-gate
    namespace: "runner-gate"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: runner-gate-own
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [runner-gate], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [runner-gate-tls], verbs: [get, update, patch, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: runner-gate-own
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: runner-gate-own
subjects:
  - kind: ServiceAccount
    name: runner-gate
    namespace: "runner-gate"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: runner-gate
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
data:
  config.yaml: |
    cleanup: {}
    cluster:
      dryRun: true
      lookUpSecrets: false
      timeout: 2s
    mode: enforce
    namespaces: []
    presets: []
    restartPolicy: Never
    rules: {}
    systems:
      kueue: true
      labelled: true
      legacyArc: true
      scaleSets: true
      tekton: true
---
# runner-gate fills this Secret. It has no data here, so that applying it again changes nothing.
apiVersion: v1
kind: Secret
metadata:
  name: runner-gate-tls
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
type: Opaque
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runner-gate
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-gate
      app.kubernetes.io/instance: "runner-gate"
---
apiVersion: v1
kind: Service
metadata:
  name: runner-gate
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/instance: "runner-gate"
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: admin, port: 8080, targetPort: admin}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner-gate
  namespace: "runner-gate"
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: runner-gate
      app.kubernetes.io/instance: "runner-gate"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: runner-gate
        app.kubernetes.io/name: runner-gate
        app.kubernetes.io/version: 0.3.0
      annotations:
        checksum/config: 2d12508eb4a76796018753d1643865f6572f33ca91444850488d3d2ecbed8252
    spec:
      serviceAccountName: runner-gate
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: runner-gate
              app.kubernetes.io/name: runner-gate
          matchLabelKeys:
          - pod-template-hash
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: runner-gate
          image: "localhost/runner-gate:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --name=runner-gate
            - --lease-namespace=runner-gate
            - --config=/etc/runner-gate/config/config.yaml
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            # glibc's default, but fixed. It would rise after the first large review or list, and freed memory would stay.
            - {name: MALLOC_MMAP_THRESHOLD_, value: "131072"}
          ports:
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 8080}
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
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/runner-gate/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: runner-gate}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: runner-gate
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
- name: scale-sets.mutate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /mutate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [autoscalingrunnersets]
      operations: [CREATE, UPDATE]
      scope: Namespaced
  matchConditions:
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
- name: runners.mutate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /mutate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [ephemeralrunners]
      operations: [CREATE]
      scope: Namespaced
  matchConditions:
    - name: restart-policy-is-open
      expression: "object.?spec.?spec.?restartPolicy.orValue('') in ['', 'Always']"
- name: jobs.mutate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /mutate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchLabels: {runner-gate.io/runner: "true"}
  matchConditions:
    - name: restart-policy-is-open
      expression: "object.?spec.?template.?spec.?restartPolicy.orValue('') in ['', 'Always']"
- name: scale-set-pods.mutate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /mutate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: actions-ephemeral-runner, operator: In, values: ["True"]}
  matchConditions:
    - name: restart-policy-is-open
      expression: "object.?spec.?restartPolicy.orValue('') in ['', 'Always']"
- name: labelled-pods.mutate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /mutate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: runner-gate.io/runner, operator: In, values: ["true"]}
      - {key: actions-ephemeral-runner, operator: NotIn, values: ["True"]}
  matchConditions:
    - name: restart-policy-is-open
      expression: "object.?spec.?restartPolicy.orValue('') in ['', 'Always']"
- name: probe.mutate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: None
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /probe/mutate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"In","values":["runner-gate"]}
  rules:
    - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchLabels: {runner-gate.io/probe: runner-gate}
  matchConditions:
    - name: dry-run
      expression: has(request.dryRun) && request.dryRun
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: runner-gate
  labels:
    app.kubernetes.io/instance: runner-gate
    app.kubernetes.io/name: runner-gate
    app.kubernetes.io/version: 0.3.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
- name: pools.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 5
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [autoscalingrunnersets]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    - apiGroups: [actions.summerwind.dev]
      apiVersions: [v1alpha1]
      resources: [runnerdeployments, runnersets]
      operations: [CREATE, UPDATE]
      scope: Namespaced
  matchConditions:
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
- name: hand-written.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 5
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - apiGroups: [actions.github.com]
      apiVersions: [v1alpha1]
      resources: [ephemeralrunnersets, ephemeralrunners]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    - apiGroups: [actions.summerwind.dev]
      apiVersions: [v1alpha1]
      resources: [runnerreplicasets, runners]
      operations: [CREATE, UPDATE]
      scope: Namespaced
    - apiGroups: [tekton.dev]
      apiVersions: [v1]
      resources: [pipelineruns, taskruns]
      operations: [CREATE, UPDATE]
      scope: Namespaced
  matchConditions:
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
    - name: no-controller-owner
      expression: >-
        !has(object.metadata.ownerReferences) ||
        !object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
- name: jobs.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 5
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE], scope: Namespaced}
  objectSelector:
    matchLabels: {runner-gate.io/runner: "true"}
  matchConditions:
    - name: not-being-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
    - name: no-controller-owner
      expression: >-
        !has(object.metadata.ownerReferences) ||
        !object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
- name: scale-set-pods.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: actions-ephemeral-runner, operator: In, values: ["True"]}
- name: labelled-pods.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: runner-gate.io/runner, operator: In, values: ["true"]}
      - {key: actions-ephemeral-runner, operator: NotIn, values: ["True"]}
- name: listener-pods.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: ["runner-scale-set-listener"]}
      - {key: actions-ephemeral-runner, operator: NotIn, values: ["True"]}
      - {key: runner-gate.io/runner, operator: NotIn, values: ["true"]}
- name: workflow-pods.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: runner-pod, operator: Exists}
      - {key: actions-ephemeral-runner, operator: NotIn, values: ["True"]}
      - {key: runner-gate.io/runner, operator: NotIn, values: ["true"]}
      - {key: app.kubernetes.io/component, operator: NotIn, values: ["runner-scale-set-listener"]}
- name: legacy-arc-pods.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: actions-runner, operator: Exists}
      - {key: actions-ephemeral-runner, operator: NotIn, values: ["True"]}
      - {key: runner-gate.io/runner, operator: NotIn, values: ["true"]}
      - {key: app.kubernetes.io/component, operator: NotIn, values: ["runner-scale-set-listener"]}
      - {key: runner-pod, operator: DoesNotExist}
- name: tekton-pods.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","runner-gate"]}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions:
      - {key: tekton.dev/taskRun, operator: Exists}
      - {key: actions-ephemeral-runner, operator: NotIn, values: ["True"]}
      - {key: runner-gate.io/runner, operator: NotIn, values: ["true"]}
      - {key: app.kubernetes.io/component, operator: NotIn, values: ["runner-scale-set-listener"]}
      - {key: runner-pod, operator: DoesNotExist}
      - {key: actions-runner, operator: DoesNotExist}
- name: probe.validate.runner-gate.io
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  timeoutSeconds: 3
  sideEffects: NoneOnDryRun
  clientConfig:
    service:
      name: runner-gate
      namespace: "runner-gate"
      path: /probe/validate
      port: 443
  namespaceSelector:
    matchExpressions:
      - {"key":"kubernetes.io/metadata.name","operator":"In","values":["runner-gate"]}
  rules:
    - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchLabels: {runner-gate.io/probe: runner-gate}
  matchConditions:
    - name: dry-run
      expression: has(request.dryRun) && request.dryRun
