//! The rules that only `check` can report, because they need the user's files or a registry.

/// Declares the catalogue: the given rules, and then these.
macro_rules! with_check_rules {
    ($($others:tt)*) => { catalog! { $($others)*

    UnknownField "api/unknown-field" Warning "A field would be dropped"
        "The API server drops fields that it does not know before any webhook sees them, so only `check` reports this."
    PatchContainer "api/patch-container" Warning "A kustomize patch names a container that its base lacks"
        "The patch adds a container without an image, where it was meant to change one. Only `check` reports this."
    DuplicateScaleSet "runner/duplicate-scale-set" Warning "Two pools define one scale set"
        "GitHub knows a scale set by its URL, runner group and name, and gives its jobs to one listener only. `check` compares its inputs, and a look-up finds the same name in other namespaces."
    ChartRefuses "chart/refused" Error "The chart cannot be installed with these values"
        "Its templates fail, as for `minRunners` over `maxRunners`, incomplete credentials or a name of more than 45 characters, or they name objects in a way that the API server refuses. Under Argo CD and kustomize they also fail without `controllerServiceAccount`."
    ChartDrops "chart/dropped" Warning "A value never reaches the scale set"
        "Helm reports nothing, and the value has no effect: an own `dind` container in dind mode, a count in quotes, an unknown mode, or a value that this release of the chart does not read."
    ChartRequires "chart/required" Warning "A release lacks a value that the chart requires"
        "The chart fails without `githubConfigUrl` and `githubConfigSecret`. A patch that is not among the inputs may still add them."
    Kustomization "repo/kustomization" Warning "kustomize cannot build the pool's overlay"
        "It lists a file that does not exist, or has a patch that finds no resource or no field. Nothing of that overlay is applied."
    DeployedPath "repo/path" Warning "A Flux Kustomization or an Application just misses a pool's folder"
        "Its `path` does not exist, while nothing deploys the pools in a folder of almost that name."
    Controller "repo/controller" Warning "A pool does not fit the controller's release beside it"
        "ARC deletes a scale set of another minor version, ignores one outside `watchSingleNamespace`, and has no rights in one whose `controllerServiceAccount` names another account."
    Dependency "repo/depends-on" Warning "A pool waits for a release or a source that is not there"
        "Flux never applies a HelmRelease or Kustomization whose `dependsOn`, `sourceRef` or `chartRef` has the wrong name or namespace."
    Reference "repo/reference" Warning "A pool just misses an object of the repository"
        "It names a Secret, ConfigMap, claim or ServiceAccount that the repository makes under a similar name or in another namespace, or leaves out of its kustomization. An object of which the repository says nothing is not reported."
    SameObject "repo/same-object" Warning "Two releases render one scale set"
        "Helm refuses to install the second, and Argo CD lets them overwrite each other."
    Autoscaler "repo/autoscaler" Warning "A HorizontalRunnerAutoscaler cannot scale"
        "It names no pool, lacks its bounds, or has a metric or a trigger that legacy ARC refuses or ignores."
    RunsOn "repo/runs-on" Warning "A workflow's `runs-on` names no pool"
        "Its jobs stay queued, unless the runners are defined elsewhere. GitHub's own runners, groups and expressions are not judged, nor is anything while a pool is unread."
    JobContainer "repo/job-container" Warning "A job's container does not fit its pool's mode"
        "Kubernetes mode refuses a job that has no `container`, and a pool with no mode and no Docker cannot run one that has."
    DisruptionBudget "repo/disruption-budget" Warning "A PodDisruptionBudget refuses every eviction of a pool's pods"
        "Runners have no scale, so a budget with `maxUnavailable` or a percentage never syncs, and no node with a runner can be drained."
    ImageMissing "registry/image" Error "The registry does not have this image"
        "The repository, tag or digest does not exist, so the pod stays in `ImagePullBackOff`."
    ImagePlatform "registry/platform" Error "The image is not built for the pod's platform"
        "The pod selects an operating system or architecture that the image lacks."
    ImageUser "registry/user" Error "The image's user does not satisfy `runAsNonRoot`"
        "With no `runAsUser`, the kubelet goes by the image, and refuses root and any user that is given by name."
    ImageCommand "registry/command" Error "Neither the container nor its image has a command"
        "The container runtime has nothing to start."

    } };
}
