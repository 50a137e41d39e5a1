# One valid object of each kind that is checked, and two that are skipped.
apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata:
  name: linux
spec:
  githubConfigUrl: https://github.com/example
  githubConfigSecret: github-app
  maxRunners: 20
  listenerTemplate:
    spec:
      containers:
        - name: listener
  template:
    spec:
      initContainers:
        - &base
          name: warm-up
          image: ghcr.io/actions/actions-runner:latest
          command: [/bin/true]
          resources:
            requests: {cpu: "0.5", memory: 1Gi}
            limits: {cpu: 1, memory: 1Gi}
      containers:
        - <<: *base
          name: runner
          command: [/home/runner/run.sh]
          env:
            - {name: CI, value: "yes"}
          volumeMounts:
      volumes:
        - name: hooks
          configMap:
            name: hooks
            defaultMode: 0644 # as a decimal, this would be over the limit of 511
---
apiVersion: actions.github.com/v1alpha1
kind: EphemeralRunnerSet
metadata: {name: by-hand}
spec:
  patchID: 0
  ephemeralRunnerSpec:
    githubConfigUrl: https://github.com/example
    githubConfigSecret: github-app
    runnerScaleSetId: 7
    spec:
      containers: [{name: runner, image: example.com/runner:1}]
---
apiVersion: actions.github.com/v1alpha1
kind: EphemeralRunner
metadata: {name: by-hand}
spec:
  githubConfigUrl: https://github.com/example
  githubConfigSecret: github-app
  runnerScaleSetId: 7
  spec:
    containers: [{name: runner, image: example.com/runner:1}]
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: Runner
metadata: {name: one}
spec: {repository: example/app}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerReplicaSet
metadata: {name: some}
spec:
  template:
    spec: {organization: example, dockerEnabled: no}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: many}
spec:
  replicas: 2
  template:
    spec:
      organization: example
      labels: [linux]
      volumeMounts: [{name: work, mountPath: /runner/_work}]
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: stateful}
spec:
  organization: example
  serviceName: stateful
  selector: {matchLabels: {app: stateful}}
  template:
    metadata: {labels: {app: stateful}}
---
apiVersion: tekton.dev/v1
kind: TaskRun
metadata: {generateName: build-}
spec:
  taskRef: {name: build}
  podTemplate:
    nodeSelector: {kubernetes.io/arch: $(params.arch)}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {generateName: release-}
spec:
  pipelineRef: {name: release}
  taskRunTemplate:
    podTemplate:
      securityContext: {fsGroup: 65532}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
  labels: {runner-gate.io/runner: "true"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: runner, image: example.com/agent:1}]
---
apiVersion: v1
kind: Pod
metadata:
  name: agent
  labels: {runner-gate.io/runner: "true"}
spec:
  restartPolicy: Never
  containers: [{name: runner, image: example.com/agent:1}]
---
---
apiVersion: v1
kind: Pod
metadata: {name: not-a-runner}
spec:
  containers: [{name: web, image: Not An Image}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hooks}
