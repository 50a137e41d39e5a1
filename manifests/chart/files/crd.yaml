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
    - jsonPath: .status.working
      name: Working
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
                description: "`Ready`, `TemplateValid`, `PodsCreated`, `PodsStarting` and `CleanupPaused`."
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
              failingListeners:
                description: >-
                  Pods that failed in a row. This is stored in the RunnerReport, so fields are
                  only ever added.
                nullable: true
                properties:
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
                description: >-
                  Pods that failed in a row. This is stored in the RunnerReport, so fields are
                  only ever added.
                nullable: true
                properties:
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
                    message:
                      type: string
                    runner:
                      type: string
                    time:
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
                description: Since when each cause has been seen that counts only once it has lasted.
                type: object
              working:
                description: Runners whose runner container is running.
                minimum: 0
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
