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
        "Its templates fail, as for `minRunners` over `maxRunners`, incomplete credentials or a name of more than 45 characters, or they name objects in a way that the API server refuses."
    ChartDrops "chart/dropped" Warning "A value never reaches the scale set"
        "Helm reports nothing, and the value has no effect: an own `dind` container in dind mode, a count in quotes, an unknown mode, or a value that this release of the chart does not read."
    ChartRequires "chart/required" Warning "A release lacks a value that the chart requires"
        "The chart fails without `githubConfigUrl` and `githubConfigSecret`. A patch that is not among the inputs may still add them."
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
