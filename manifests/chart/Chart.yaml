apiVersion: v2
name: runner-gate
description: Admission webhook and watcher for CI runner pods
type: application
version: 0.3.0
appVersion: 0.3.0
# Match conditions and ValidatingAdmissionPolicy are stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [github-actions, actions-runner-controller, tekton, kueue, admission]
annotations:
  artifacthub.io/license: Apache-2.0
  org.opencontainers.image.licenses: Apache-2.0
