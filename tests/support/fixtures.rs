//! What `/validate` answers to each review in `tests/fixtures/`.

/// A fixture's name, its errors and its warnings. Each finding is `rule field`, and each list is sorted.
pub const VERDICTS: &[(&str, &[&str], &[&str])] = &[
    ("scale-set-valid", &[], &[]),
    (
        "scale-set-four-faults",
        &[
            "api/resources spec.template.spec.containers[0].resources.requests.cpu",
            "api/volume-mount spec.template.spec.containers[0].volumeMounts[0].name",
            "node/image-reference spec.template.spec.containers[0].image",
            "node/memory-too-small spec.template.spec.containers[0].resources.limits.memory",
        ],
        &[],
    ),
    ("scale-set-without-restart-policy", &[], &[]),
    ("scale-set-restarts-always", &[], &["runner/restart-policy spec.template.spec.restartPolicy"]),
    ("scale-set-without-runner-container", &["runner/container spec.template.spec.containers"], &[]),
    ("scale-set-without-command", &[], &["runner/command spec.template.spec.containers[0].command"]),
    ("scale-set-typographic-quotes", &["api/node-selection spec.template.spec.nodeSelector.pool"], &[]),
    ("scale-set-listener-collision", &["runner/collision spec.listenerTemplate.spec.volumes[0].name"], &[]),
    ("scale-set-scaled-while-broken", &[], &["api/volume-mount spec.template.spec.containers[0].volumeMounts[0].name"]),
    (
        "ephemeral-runner-set-written-by-hand",
        &["api/volume-mount spec.ephemeralRunnerSpec.spec.containers[0].volumeMounts[0].name"],
        &[],
    ),
    ("ephemeral-runner-written-by-hand", &["api/volume-mount spec.spec.containers[0].volumeMounts[0].name"], &[]),
    ("ephemeral-runner-made-by-arc", &[], &[]),
    ("pod-bad-image-name", &["node/image-reference spec.containers[0].image"], &[]),
    ("pod-without-restart-policy", &[], &[]),
    ("job-non-root-as-root", &["node/run-as-root spec.template.spec.containers[0].securityContext.runAsUser"], &[]),
    ("legacy-runner-only-repository", &[], &[]),
    ("legacy-runner-mounts-undeclared-work", &[], &[]),
    ("legacy-runner-env-without-name", &["api/env spec.env[0].name"], &[]),
    ("legacy-deployment-second-var-run", &["runner/collision spec.template.spec.volumes[0].name"], &[]),
    ("legacy-deployment-limit-on-gpu", &["api/resources spec.template.spec.resources.limits.gpu"], &[]),
    ("legacy-deployment-imageless-docker", &["api/image spec.template.spec.containers[1].image"], &[]),
    (
        "legacy-replica-set-dockerd-over-limit",
        &["api/resources spec.template.spec.dockerdContainerResources.requests.cpu"],
        &[],
    ),
    (
        "legacy-runner-set-unknown-claim",
        &["api/volume-mount spec.template.spec.containers[0].volumeMounts[1].name"],
        &[],
    ),
    ("tekton-task-run-bad-toleration", &["api/toleration spec.podTemplate.tolerations[0].effect"], &[]),
    ("tekton-task-run-with-variables", &[], &[]),
    (
        "tekton-pipeline-run-bad-selector",
        &[
            "api/node-selection spec.taskRunTemplate.podTemplate.nodeSelector.pool",
            "api/security-context spec.taskRunSpecs[0].podTemplate.securityContext.fsGroup",
        ],
        &[],
    ),
    ("tekton-pod-memory-without-unit", &["node/memory-too-small spec.containers[0].resources.limits.memory"], &[]),
    ("kueue-queued-pod", &[], &[]),
    ("kueue-suspended-job-bad-image", &["node/image-reference spec.template.spec.containers[0].image"], &[]),
    ("gitlab-pod-bad-image-name", &["node/image-reference spec.containers[0].image"], &[]),
];
