# Generated from manifests/chart by manifests/render.sh. Do not edit.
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
