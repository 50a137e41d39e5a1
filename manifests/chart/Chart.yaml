apiVersion: v2
name: runner-gate
description: Admission webhook and watcher for CI runner pods
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions and ValidatingAdmissionPolicy are stable from 1.30.
kubeVersion: ">=1.30.0-0"
