//! The Kubernetes kinds that runner-gate knows.

macro_rules! kinds {
    ($($name:ident $group:literal $version:literal $plural:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind { $($name),* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }

            pub fn group(self) -> &'static str {
                match self { $(Self::$name => $group),* }
            }

            /// The version that is tried first.
            pub fn version(self) -> &'static str {
                match self { $(Self::$name => $version),* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$name => $plural),* }
            }
        }
    };
}

kinds! {
    Pod "" "v1" "pods"
    Event "" "v1" "events"
    Namespace "" "v1" "namespaces"
    Secret "" "v1" "secrets"
    ConfigMap "" "v1" "configmaps"
    PersistentVolumeClaim "" "v1" "persistentvolumeclaims"
    ServiceAccount "" "v1" "serviceaccounts"
    Role "rbac.authorization.k8s.io" "v1" "roles"
    RoleBinding "rbac.authorization.k8s.io" "v1" "rolebindings"
    ClusterRole "rbac.authorization.k8s.io" "v1" "clusterroles"
    PodDisruptionBudget "policy" "v1" "poddisruptionbudgets"
    StorageClass "storage.k8s.io" "v1" "storageclasses"
    PriorityClass "scheduling.k8s.io" "v1" "priorityclasses"
    RuntimeClass "node.k8s.io" "v1" "runtimeclasses"
    SelfSubjectAccessReview "authorization.k8s.io" "v1" "selfsubjectaccessreviews"
    Job "batch" "v1" "jobs"
    StatefulSet "apps" "v1" "statefulsets"
    Lease "coordination.k8s.io" "v1" "leases"
    ValidatingWebhookConfiguration "admissionregistration.k8s.io" "v1" "validatingwebhookconfigurations"
    MutatingWebhookConfiguration "admissionregistration.k8s.io" "v1" "mutatingwebhookconfigurations"
    AutoscalingRunnerSet "actions.github.com" "v1alpha1" "autoscalingrunnersets"
    AutoscalingListener "actions.github.com" "v1alpha1" "autoscalinglisteners"
    EphemeralRunnerSet "actions.github.com" "v1alpha1" "ephemeralrunnersets"
    EphemeralRunner "actions.github.com" "v1alpha1" "ephemeralrunners"
    RunnerDeployment "actions.summerwind.dev" "v1alpha1" "runnerdeployments"
    RunnerReplicaSet "actions.summerwind.dev" "v1alpha1" "runnerreplicasets"
    RunnerSet "actions.summerwind.dev" "v1alpha1" "runnersets"
    Runner "actions.summerwind.dev" "v1alpha1" "runners"
    TaskRun "tekton.dev" "v1" "taskruns"
    PipelineRun "tekton.dev" "v1" "pipelineruns"
    Task "tekton.dev" "v1" "tasks"
    Pipeline "tekton.dev" "v1" "pipelines"
    Workload "kueue.x-k8s.io" "v1beta2" "workloads"
    Node "" "v1" "nodes"
    NodePool "karpenter.sh" "v1" "nodepools"
    RunnerReport "runner-gate.io" "v1alpha1" "runnerreports"
}

impl Kind {
    /// The kind of this name, in `group` if one is given.
    pub fn find(group: Option<&str>, name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name && group.is_none_or(|group| kind.group() == group))
    }

    /// The kind of an object with this `apiVersion` and `kind`, in any version.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        Self::find(Some(api_version.split_once('/').map_or("", |(group, _)| group)), name)
    }

    /// The version to use where [`Self::version`] is not served.
    pub fn older_version(self) -> Option<&'static str> {
        matches!(
            self,
            Self::Workload | Self::TaskRun | Self::PipelineRun | Self::Task | Self::Pipeline | Self::NodePool
        )
        .then_some("v1beta1")
    }

    /// Whether this is a class that pods name, and that belongs to no namespace.
    pub fn is_class(self) -> bool {
        matches!(self, Self::StorageClass | Self::PriorityClass | Self::RuntimeClass)
    }

    pub fn api_version(self) -> String {
        match self.group() {
            "" => self.version().to_owned(),
            group => format!("{group}/{}", self.version()),
        }
    }
}
