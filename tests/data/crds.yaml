# Stand-ins for the CI systems' CRDs. They keep any spec. ARC's prune unknown status fields, as the real ones do.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: autoscalingrunnersets.actions.github.com}
spec:
  group: actions.github.com
  names: {kind: AutoscalingRunnerSet, plural: autoscalingrunnersets}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                currentRunners: {type: integer}
                failedEphemeralRunners: {type: integer}
                pendingEphemeralRunners: {type: integer}
                phase: {type: string}
                runningEphemeralRunners: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: autoscalinglisteners.actions.github.com}
spec:
  group: actions.github.com
  names: {kind: AutoscalingListener, plural: autoscalinglisteners}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ephemeralrunnersets.actions.github.com}
spec:
  group: actions.github.com
  names: {kind: EphemeralRunnerSet, plural: ephemeralrunnersets}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [patchID]}
            status:
              type: object
              properties:
                currentReplicas: {type: integer}
                failedEphemeralRunners: {type: integer}
                pendingEphemeralRunners: {type: integer}
                phase: {type: string}
                runningEphemeralRunners: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ephemeralrunners.actions.github.com}
spec:
  group: actions.github.com
  names: {kind: EphemeralRunner, plural: ephemeralrunners}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [githubConfigSecret, githubConfigUrl, runnerScaleSetId]}
            status:
              type: object
              properties:
                failures: {type: object, x-kubernetes-preserve-unknown-fields: true}
                jobDisplayName: {type: string}
                jobId: {type: string}
                jobRepositoryName: {type: string}
                jobRequestId: {type: integer}
                jobWorkflowRef: {type: string}
                message: {type: string}
                phase: {type: string}
                ready: {type: boolean}
                reason: {type: string}
                runnerId: {type: integer}
                runnerName: {type: string}
                workflowRunId: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: runners.actions.summerwind.dev}
spec:
  group: actions.summerwind.dev
  names: {kind: Runner, plural: runners}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                lastRegistrationCheckTime: {type: string}
                message: {type: string}
                phase: {type: string}
                ready: {type: boolean}
                reason: {type: string}
                registration: {type: object, x-kubernetes-preserve-unknown-fields: true}
                workflow: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: runnerreplicasets.actions.summerwind.dev}
spec:
  group: actions.summerwind.dev
  names: {kind: RunnerReplicaSet, plural: runnerreplicasets}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [template]}
            status:
              type: object
              properties:
                availableReplicas: {type: integer}
                readyReplicas: {type: integer}
                replicas: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: runnerdeployments.actions.summerwind.dev}
spec:
  group: actions.summerwind.dev
  names: {kind: RunnerDeployment, plural: runnerdeployments}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [template]}
            status:
              type: object
              properties:
                availableReplicas: {type: integer}
                desiredReplicas: {type: integer}
                readyReplicas: {type: integer}
                replicas: {type: integer}
                updatedReplicas: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: runnersets.actions.summerwind.dev}
spec:
  group: actions.summerwind.dev
  names: {kind: RunnerSet, plural: runnersets}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true, required: [selector, template]}
            status:
              type: object
              properties:
                availableReplicas: {type: integer}
                desiredReplicas: {type: integer}
                readyReplicas: {type: integer}
                replicas: {type: integer}
                updatedReplicas: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: taskruns.tekton.dev}
spec:
  group: tekton.dev
  names: {kind: TaskRun, plural: taskruns}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pipelineruns.tekton.dev}
spec:
  group: tekton.dev
  names: {kind: PipelineRun, plural: pipelineruns}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workloads.kueue.x-k8s.io}
spec:
  group: kueue.x-k8s.io
  names: {kind: Workload, plural: workloads}
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
