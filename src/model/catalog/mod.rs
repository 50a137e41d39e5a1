//! Every rule's id, default severity and description. `runner-gate rules` and `docs/rules.md` come from here.

#[macro_use]
mod check;

use crate::model::severity::Severity;

macro_rules! catalog {
    ($($name:ident $id:literal $severity:ident $summary:literal $details:literal)*) => {
        /// A rule. Its id is public and never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Rule { $($name),* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn id(self) -> &'static str {
                match self { $(Self::$name => $id),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$name => Severity::$severity),* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Self::$name => $summary),* }
            }

            pub fn details(self) -> &'static str {
                match self { $(Self::$name => $details),* }
            }
        }
    };
}

with_check_rules! {
    Malformed "api/malformed" Error "A field has the wrong type"
        "The object does not parse, such as text where a list belongs, or an unquoted `yes` or `8080` as an env value."
    Name "api/name" Error "The pod's name is invalid"
        "`name`, `generateName` and `namespace` are lowercase DNS names."
    Label "api/label" Error "A label is invalid"
        "A key is a name of at most 63 characters with an optional DNS prefix. A value has at most 63 letters, digits, `-`, `_` or `.`, and starts and ends with a letter or digit."
    Annotation "api/annotation" Error "An annotation is invalid"
        "Keys follow the rules for label keys, all annotations together fit in 256 KiB, and those that Kubernetes reads (deletion cost, tolerations, seccomp, AppArmor) hold what it expects."
    Metadata "api/metadata" Error "A finalizer or owner reference is invalid"
        "Finalizers are qualified names. An owner reference is complete, and at most one is the controller."
    Containers "api/containers" Error "The pod has no containers, or has ephemeral ones"
        "A pod needs one regular container. Ephemeral containers can only be added to a running pod."
    ContainerName "api/container-name" Error "A container's name is invalid or taken"
        "Names are DNS labels, unique among regular and init containers."
    Image "api/image" Error "An image is missing or padded"
        "Every container needs an image, with no white space around it. An ARC scale set supplies no default."
    ContainerPolicy "api/container-policy" Error "A container's policy is invalid"
        "Covers `imagePullPolicy`, `terminationMessagePolicy`, `resizePolicy`, and a container's own `restartPolicy` and its rules."
    InitContainer "api/init-container" Error "A plain init container has a probe or hook"
        "Only a native sidecar (an init container with `restartPolicy: Always`) may have probes and lifecycle hooks."
    Port "api/port" Error "A port is invalid or taken"
        "Numbers are 1 to 65535, names are short and unique in the container, and no host port is used twice. With `hostNetwork`, `hostPort` equals `containerPort`."
    Env "api/env" Error "An env entry is invalid"
        "An entry has a name and either a value or one well-formed source. Repeated names are allowed."
    Volume "api/volume" Error "A volume is invalid"
        "A volume has a unique DNS label as its name and one source, with the fields which that source requires."
    VolumeMount "api/volume-mount" Error "A mount is invalid"
        "A mount names a declared volume, has a path of its own, and stays inside the volume."
    VolumeDevice "api/volume-device" Error "A block device is invalid"
        "A device names a claim or ephemeral volume that the container does not also mount."
    Resources "api/resources" Error "A request or limit is invalid"
        "Names are known or carry a domain, quantities parse and are not negative, and no request is over its limit. Extended resources and huge pages have equal requests and limits. Pod-level resources cover those of the containers."
    ResourceClaim "api/resource-claim" Error "A resource claim is invalid"
        "A pod's claim names one claim or one template, and containers use only claims that the pod declares."
    Probe "api/probe" Error "A probe is invalid"
        "A probe has one well-formed action and no negative timing. Only readiness probes may need several successes."
    Lifecycle "api/lifecycle" Error "A lifecycle hook is invalid"
        "A hook has one well-formed action, and sleeps no longer than the pod's grace period."
    SecurityContext "api/security-context" Error "A security context is invalid"
        "Covers user and group ids, privilege settings that contradict each other, seccomp and AppArmor profiles, sysctls and Windows options."
    Os "api/os" Error "A field does not fit the pod's operating system"
        "With `os.name` set, fields of the other system are refused."
    Host "api/host" Error "Host settings contradict each other"
        "`hostUsers: false` excludes the host's network, PID and IPC namespaces and block devices. `hostPID` excludes `shareProcessNamespace`."
    Dns "api/dns" Error "A DNS or host name setting is invalid"
        "Covers `dnsPolicy`, `dnsConfig`, `hostAliases`, `hostname`, `hostnameOverride` and `subdomain`."
    NodeSelection "api/node-selection" Error "A node selector or node name is invalid"
        "`nodeSelector` follows the rules for labels. `nodeName` is a DNS name and excludes scheduling gates."
    Affinity "api/affinity" Error "An affinity term is invalid"
        "Operators fit their values, weights are 1 to 100, and a pod term has a topology key."
    Toleration "api/toleration" Error "A toleration is invalid"
        "Key, operator, value and effect fit each other, and only `NoExecute` has `tolerationSeconds`."
    TopologySpread "api/topology-spread" Error "A topology spread constraint is invalid"
        "A constraint has a positive skew, a topology key and a known action, and does not repeat another."
    PodSetting "api/pod-setting" Error "A pod-level setting is invalid"
        "Covers `restartPolicy`, `activeDeadlineSeconds`, `preemptionPolicy`, gates, and the names of the ServiceAccount, PriorityClass and RuntimeClass."

    ImageReference "node/image-reference" Error "An image reference does not parse"
        "The API server takes any text as an image. The kubelet needs `[host[:port]/]path[:tag][@digest]` with a lowercase path, and otherwise leaves the pod in `InvalidImageName`."
    RunAsRoot "node/run-as-root" Error "`runAsNonRoot` meets user 0"
        "The kubelet refuses a container whose effective `runAsNonRoot` is true and whose effective `runAsUser` is 0."
    NamedUser "node/named-user" Warning "`runAsNonRoot` cannot be verified"
        "GitHub's runner image gives its user by name, and the kubelet can only verify a number. Set `runAsUser: 1001`."
    MemoryTooSmall "node/memory-too-small" Error "A memory limit is too small to start"
        "runc needs more than 2Mi to start any container. `512m` is half a byte and `512` is 512 bytes."
    MemoryUnit "node/memory-unit" Warning "A size looks like a slip of the unit"
        "A memory limit under 6Mi, or a memory request or storage size that is a few bytes or a fraction of one."
    SubPathVariable "node/subpath-variable" Error "`subPathExpr` uses a variable that is not set"
        "The kubelet refuses the container if a variable in `subPathExpr` is unset or empty. Not judged when `envFrom` or a Service may supply it."
    StorageMedium "node/storage-medium" Error "An `emptyDir` medium is unknown or unavailable"
        "The kubelet knows `Memory`, `HugePages` and `HugePages-<size>`, spelled exactly so. With any other, or with huge pages that the pod does not ask for, the volume never mounts."
    UnsafeSysctl "node/unsafe-sysctl" Warning "A sysctl needs the node's permission"
        "A kubelet fails the pod unless it was started with that sysctl in `--allowed-unsafe-sysctls`."
    WorkingDir "node/working-dir" Warning "`workingDir` is relative"
        "runc refuses to start a container whose working directory is not absolute."
    GlobalSysctl "node/global-sysctl" Error "A sysctl cannot be set for one pod"
        "`vm.*` and most `fs.*` settings belong to the whole node, so no kubelet allows them in a pod."
    SeccompProfile "node/seccomp-profile" Error "A `Localhost` seccomp profile has no name"
        "The API server accepts an empty `localhostProfile`. The kubelet does not."
    EmptyCommand "node/empty-command" Error "A command starts with an empty word"
        "There is no program to run. An unset Helm value is the usual cause."
    IgnoredRestartPolicy "node/container-restart-policy" Warning "A container's own `restartPolicy` is ignored"
        "Only `Always` on an init container makes a sidecar. Kubernetes 1.34 drops any other use, older versions refuse it, and later ones obey it."
    ProbePort "node/probe-port" Error "A sidecar's startup probe names an unknown port"
        "The probe never succeeds, so the containers after the sidecar never start."
    UnknownContainer "node/unknown-container" Warning "`resourceFieldRef` names an unknown container"
        "The pod stays Pending, unless another webhook adds that container."
    MountPath "node/mount-path" Warning "A path cannot be mounted"
        "runc cannot start a container with a volume over `/`, `/dev` or `/proc`, in a new folder under `/sys` or in a read-only `emptyDir`, with a relative `hostPath`, or with a folder as its `terminationMessagePath`."
    FilePath "node/file-path" Error "A file cannot be written into its volume"
        "An item's `path` is `.`, or is also the folder of another item. The volume never mounts."
    VolumeMode "node/volume-mode" Error "An ephemeral volume is used in the wrong mode"
        "A claim with `volumeMode: Block` belongs under `volumeDevices`, and any other under `volumeMounts`."
    HostName "node/host-name" Error "The host name is too long"
        "With `setHostnameAsFQDN`, the whole name must fit the kernel's 64 characters."
    NoNode "node/no-node" Error "No node can ever match"
        "`os.name` contradicts the `kubernetes.io/os` selector, or every required affinity term is empty or compares with something that is no number."
    CpuUnit "node/cpu-unit" Warning "A CPU request looks like a slip of the unit"
        "`4000` is 4,000 cores, and `4000m` is four. A request of more than 448 cores, or of a round hundred or more, fits hardly any node."
    LabelValue "node/label-value" Warning "A well-known node label never has this value"
        "Nodes are `arm64`, not `aarch64`, and Karpenter's capacity is `on-demand`, not `ondemand`. Covers the labels for architecture, operating system and capacity type."
    RetiredName "node/retired-name" Warning "Karpenter no longer knows this name"
        "`karpenter.sh/do-not-evict` and `do-not-consolidate` became `do-not-disrupt`, and the label `provisioner-name` became `nodepool`."
    GroupWithoutUser "node/group-without-user" Warning "The pod has a group and no user"
        "containerd 1.6 cannot create the sandbox of a pod whose own security context has `runAsGroup` and no `runAsUser`."
    DroppedField "node/dropped-field" Warning "This cluster drops a field"
        "Its feature gate is off, so the pod runs without it. Covers `hostUsers`, `procMount`, `resourceClaims`, pod-level `resources`, `hostnameOverride` and image volumes. Needs the cluster's version."

    RunnerContainer "runner/container" Error "No container is named `runner`"
        "ARC hands the registration to the container named `runner` and watches only that one. Without it, ARC waits forever."
    RestartPolicy "runner/restart-policy" Warning "The runner would be restarted"
        "`Always` restarts a finished runner with a spent token. `OnFailure` leaves it NotReady beside its sidecars."
    Command "runner/command" Warning "The stock image has no command, or a wrong one"
        "`ghcr.io/actions/actions-runner` starts a shell that exits at once, unless `command` is `/home/runner/run.sh`."
    NameTooLong "runner/name-too-long" Error "The name is too long for ARC"
        "ARC puts the pool's name into a label, which holds 63 characters. A RunnerSet's name gets suffixes first, which leaves 46."
    WorkflowPodName "runner/workflow-pod-name" Warning "Workflow pods' names may collide"
        "In kubernetes mode a workflow pod's name is the runner's, cut to 54 characters. From 36 characters on, the scale set's name can push the random part out."
    Collision "runner/collision" Error "A volume or mount collides with one that ARC adds"
        "ARC adds `listener-config` to listeners, and `runner`, `var-run` and `work` to legacy runners. The container hooks add `work`, `/__w` and `/__e` to workflow pods. A second one makes the pod invalid."
    ReservedEnv "runner/reserved-env" Warning "ARC overrides this env entry"
        "ARC appends its own value to the runner container, and the last one wins."
    ArcSetting "runner/arc-setting" Error "Legacy ARC cannot build a pod from this"
        "Kubernetes mode needs `workVolumeClaimTemplate` and a `runner` container, and the docker sidecar needs the `runner` volume."
    RootUser "runner/root-user" Error "GitHub's runner would run as root"
        "The stock image's `run.sh` exits at once as user 0, unless `RUNNER_ALLOW_RUNASROOT` is set."
    Externals "runner/externals" Warning "An init container copies the runner's externals from an image without them"
        "dind needs a copy of `/home/runner/externals`, which only a runner's image has. With `busybox` or the like, the init container fails."
    Home "runner/home" Error "The stock image's home is hidden or read-only"
        "The runner is installed in `/home/runner` and writes there. A volume that nothing fills hides it, and `readOnlyRootFilesystem` stops it."
    WorkVolume "runner/work-volume" Warning "Jobs cannot use the work volume"
        "A new disk belongs to root, so the stock image's user needs `fsGroup` or an init container that changes the owner. The container hooks need `work` to be an ephemeral volume."
    DockerHost "runner/docker-host" Warning "No dockerd listens at `DOCKER_HOST`"
        "The socket is followed through the runner's mount and the sidecar's to dockerd's `--host`. The runner waits for Docker, and then its Docker steps fail."
    StockImage "runner/stock-image" Warning "The stock image lacks something that it needs"
        "Its container hooks need `ACTIONS_RUNNER_POD_NAME`, `RUNNER_UPDATE_CA_CERTS` needs sudo, before 2.330 only user 1001 can write to its home, and it only runs on Linux."
    RunnerVersion "runner/version" Warning "GitHub will soon refuse the runner's version, or does already"
        "GitHub refuses a version three to four months after its release, and ARC's runners do not update themselves. Flags a tag of the stock image from 75 days on, for pools on github.com and ghe.com. Dates are known up to 2.336, and later ones are estimated at a release every 37 days."
    ScaleSetLabels "runner/scale-set-labels" Warning "A change of `scaleSetLabels` has no effect"
        "ARC sends the labels only when it registers the scale set, so jobs that ask for a new label wait for ever. Only the webhook sees the change."
    HookTemplate "runner/hook-template" Warning "The hook template cannot be used"
        "`ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE` must name a mounted key that holds YAML, in which the job's container is `$job`. The workflow pod that is built from it gets the other rules, as warnings."
    ConfigUrl "runner/github-url" Error "ARC cannot parse `githubConfigUrl`, or would misread it"
        "It needs a scheme, and a path of `ORG`, `ORG/REPO` or `enterprises/NAME`. `orgs/acme` is read as a repository. A URL that is only doubtful or missing is a warning."
    RunnerCount "runner/count" Error "`minRunners` is over `maxRunners`, or one is negative"
        "The listener refuses to start, so the pool gets no jobs."
    ListenerTemplate "runner/listener-template" Error "ARC's CRD refuses the listener template"
        "It needs `spec.containers`, even if it only sets labels or a node selector. With no `spec` at all the scale set is stored, and never gets a listener."
    FirstInstall "runner/first-install" Warning "A chart's first install has errors"
        "Comes with those errors. In a denial it says how to retry without leaving objects Terminating. Where `firstInstall` admits the pool, it says that the pool cannot run jobs."
    GateAnnotation "runner/annotation" Warning "A `runner-gate.io/` annotation has no effect"
        "It is misspelled, holds an unknown value, or sits on the pool where it belongs on the pod template, or the other way round."
    TooLarge "runner/too-large" Warning "The object is too large to check"
        "An object with more than 100,000 values, where a map counts as four (half of that for legacy ARC and Tekton), is let through unchecked, which bounds the webhook's memory."

    ClusterInvalid "cluster/invalid" Error "This API server refuses the pod"
        "The dry run found a fault that the built-in rules do not know, such as a feature that this version lacks."
    PodSecurity "cluster/pod-security" Error "Pod Security refuses the pod"
        "The pod breaks the level that the namespace enforces. Privileged Docker-in-Docker needs `privileged`. If Pod Security exempts the controller's user, say so in `cluster.podSecurityExempt`."
    LimitRange "cluster/limit-range" Error "A LimitRange refuses the pod"
        "A request or limit lies outside the namespace's bounds."
    Quota "cluster/quota" Warning "A quota refuses the pod"
        "The quota is full now, or requires a request or limit that the pod lacks."
    MissingServiceAccount "cluster/service-account" Warning "The ServiceAccount does not exist"
        "No pod can be created until it does. It may arrive with the same release."
    MissingPriorityClass "cluster/priority-class" Warning "The PriorityClass does not exist"
        "No pod can be created until it does."
    MissingRuntimeClass "cluster/runtime-class" Warning "The RuntimeClass does not exist"
        "No pod can be created until it does."
    MissingConfigMap "cluster/config-map" Warning "A ConfigMap or its key does not exist"
        "Pods stay Pending until it does, and a scale set cannot register without its `githubServerTLS` certificate. Optional references are not looked up."
    MissingSecret "cluster/secret" Warning "A Secret or its key does not exist"
        "Pods stay Pending until it does, and a scale set cannot register without its GitHub and proxy credentials. Looked up by `check --cluster`, and by the webhook only with `cluster.lookUpSecrets`."
    MissingClaim "cluster/volume-claim" Warning "A PersistentVolumeClaim does not exist"
        "Pods are not scheduled until it does."
    MissingStorageClass "cluster/storage-class" Warning "A claim's StorageClass does not exist"
        "No volume is provisioned, so pods stay Pending unless one was made by hand."
    ControllerVersion "cluster/controller-version" Warning "The running controller would delete the scale set"
        "ARC deletes a scale set whose `app.kubernetes.io/version` label is not its own version. From 0.12 on, the patch number may differ."
    Terminating "cluster/terminating" Warning "Objects of an earlier release are still Terminating"
        "An uninstall after a failed first install leaves the chart's ServiceAccount, Roles and Secret on ARC's finalizer. The finding has the command that frees them."
    NoNodeFits "cluster/no-node-fits" Warning "No node and no Karpenter NodePool can take the pod"
        "Compares a pool's node selector, required node affinity, tolerations and requests with each Node, as if it were empty, and with each NodePool. Where another autoscaler runs or may run, a node group at zero cannot be seen, so only a near miss of a label that exists is flagged. Without a cluster, the NodePools among the files are flagged for such a near miss, or if the pod selects one that cannot take it. Says nothing of a pod with another scheduler or a queue, or in a cluster of more than 1,000 nodes."
    Refused "cluster/refused" Warning "Another admission check refuses the pod"
        "A webhook, policy or plugin refused the dry run. It may answer the CI controller differently."
}

impl Rule {
    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.id() == id)
    }

    /// The id that an unknown one is closest to.
    pub fn nearest(id: &str) -> &'static str {
        let ids = || Self::ALL.iter().map(|rule| rule.id());
        let same_name = ids().find(|known| known.rsplit('/').next() == id.rsplit('/').next());
        same_name.or_else(|| crate::model::text::closest(id, ids(), usize::MAX)).unwrap_or(Self::VolumeMount.id())
    }

    /// Whether the rule predicts the API server's own validation.
    pub fn is_api(self) -> bool {
        self.id().starts_with("api/")
    }

    /// Whether the rule depends on what one cluster holds.
    pub fn is_cluster(self) -> bool {
        self.id().starts_with("cluster/")
    }
}
