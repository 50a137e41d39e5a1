# Generated from src/reconcile/report by `runner-gate crd`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
                description: The kind of the pool. Absent for runners that have no lasting owner.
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
                description: Runners that cannot be created or started, or that have died.
                minimum: 0
                type: integer
              budget:
                description: >-
                  The clean-up budget. It is written before each removal, so that a new leader
                  carries on from it.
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
                          description: A replacement was created at this time or later, by the API server's clock.
                          type: string
                        excluded:
                          description: The uids of runners that are that new, but are not the replacement.
                          items:
                            type: string
                          type: array
                        family:
                          description: The uid of the runner's controller, in a pool of unrelated runners.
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
                    description: >-
                      A fingerprint of the template that replacements are made from. When it changes,
                      a pause ends.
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
                description: A fingerprint of what `TemplateValid` is about, once the cluster has been asked.
                type: string
              cleanup:
                description: The clean-up settings in force for these causes, as in runner-gate's config.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: "`Ready`, `TemplateValid`, `TemplateProven`, `PodsCreated`, `PodsStarting` and `CleanupPaused`."
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              episodes:
                description: When the pool was not ready, at its maximum, or not watched. Newest first.
                items:
                  properties:
                    cause:
                      type: string
                    from:
                      type: string
                    kind:
                      description: "`NotReady`, `AtMaximum` or `NotWatched`."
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
                description: >-
                  Counts for each hour in which a runner started or took a job. They are written
                  when something else is.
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
                      description: The seconds that all those starts spent in each phase.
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
                description: The namespace and name of the install of runner-gate that writes this report.
                type: string
              message:
                description: The evidence for that cause.
                nullable: true
                type: string
              poolCauses:
                additionalProperties:
                  type: string
                description: The causes that concern the pool as a whole, each with its evidence.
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
                      description: >-
                        The last lines of the failed container, only for a pool annotated
                        `runner-gate.io/keep-log-text`.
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
                description: >-
                  Jobs that were interrupted, whose runner took over a minute to start, or that
                  waited through an episode. Newest first.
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
                description: >-
                  Since when the pool has had no listener (`ListenerAbsent`), and has served no
                  job (`JobsNotTaken`), once that has lasted.
                type: object
              template:
                description: What is known of the pool's present template.
                nullable: true
                properties:
                  changedAt:
                    description: When it took the place of an earlier one, if that was seen.
                    nullable: true
                    type: string
                  changedFields:
                    description: The fields in which it differs from that.
                    items:
                      type: string
                    type: array
                  failure:
                    description: >-
                      Why the pool does not serve its jobs. It stays until a runner works, although
                      the runners that showed it may go.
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
                    description: Whether the log of one of its runners has been asked for.
                    type: boolean
                  provenBy:
                    description: "`Runner` or `Trial`, once one has worked."
                    type: string
                  revision:
                    description: >-
                      A fingerprint of the template, and of all else that the pool hands to its
                      runners.
                    type: string
                  runnerVersion:
                    description: The version of the runner program, from its image's tag or its log.
                    type: string
                  trials:
                    description: How many trials have ended, and when the last did.
                    minimum: 0
                    type: integer
                type: object
              waitingJobs:
                description: Jobs that no runner has. At the pool's maximum there may be more.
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
