//! Every reason for which a runner or a pool cannot work: its stable name, class and remedy.

use serde::Serialize;

/// How a cause is treated. The first five have a grace in the config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Permanent,
    Likely,
    Transient,
    Unschedulable,
    Finished,
    /// The pod failed, and its controller deals with it.
    Failed,
    /// There is no pod.
    Creation,
    /// The runner started, and then it or something that it needs ended.
    Died,
    /// Something that the runner waits for is not happening.
    Stalled,
    /// It concerns the pool, and no single runner.
    Pool,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::Permanent => "permanent",
            Self::Likely => "likely",
            Self::Transient => "transient",
            Self::Unschedulable => "unschedulable",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Creation => "creation",
            Self::Died => "died",
            Self::Stalled => "stalled",
            Self::Pool => "pool",
        }
    }
}

macro_rules! causes {
    ($($name:ident $class:ident $meaning:literal $advice:literal)*) => {
        /// A cause. Its name is public: Events, conditions, metrics and the config use it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
        pub enum Cause { $($name),* }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }

            pub fn class(self) -> Class {
                match self { $(Self::$name => Class::$class),* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$name => $meaning),* }
            }

            pub fn advice(self) -> &'static str {
                match self { $(Self::$name => $advice),* }
            }
        }
    };
}

causes! {
    InvalidImageName Permanent "The image name does not parse" "Correct the image in the template."
    RunAsNonRoot Permanent "`runAsNonRoot` meets a root or non-numeric user" "Set runAsUser to a number other than 0, or drop runAsNonRoot."
    SubPathVariableUnset Permanent "A variable in `subPathExpr` has no value" "Set the variable in the container's env."
    NoCommand Permanent "Neither image nor container has a command" "Set the container's command."

    ImageNotFound Likely "The registry has no such image, tag or platform, or only in a format that the runtime has dropped" "Check the image's name and tag, and that it was pushed for this platform, in a current format."
    ImagePullDenied Likely "The registry answers 401, 403 or 412, or its TLS is not trusted" "Check the image's name, imagePullSecrets, and the nodes' trust in the registry."
    ImageNeverPull Likely "Pull policy `Never`, and the node lacks the image" "Load the image on the nodes, or change imagePullPolicy."
    SecretMissing Likely "A Secret does not exist" "Create the Secret in the runner's namespace, or correct its name."
    ConfigMapMissing Likely "A ConfigMap does not exist" "Create the ConfigMap in the runner's namespace, or correct its name."
    KeyMissing Likely "A Secret or ConfigMap lacks a key" "Add the key, or correct its name in the template."
    VolumeClaimMissing Likely "A PersistentVolumeClaim does not exist" "Create the claim, or correct its name."
    HostPathMissing Likely "A `hostPath` is absent or of another type" "Create the path on the nodes, or correct the volume's path and type."
    SecurityProfileMissing Likely "A seccomp or AppArmor profile is not on the node" "Install the profile on the nodes, or correct its name."
    UserNotInImage Likely "The image names a user that it does not have" "Set runAsUser to a number, or correct the image's USER."
    InitCrashLoop Likely "An init container or native sidecar keeps exiting" "Read that container's log with kubectl logs --previous."

    RegistryThrottled Transient "The registry answers 429, or the kubelet limits its own pulls" "Wait, or pull with credentials or through a mirror."
    RegistryUnavailable Transient "The registry answers 5xx, times out or cannot be reached" "Check the registry and the nodes' network path to it."
    ImagePullFailed Transient "A pull fails for another reason" "Read the pod's Events and the container runtime's log."
    SubPathFailed Transient "The kubelet cannot create a `subPath`" "Check that the volume is healthy and writable."
    VolumeUnavailable Transient "A volume does not attach or mount" "Check the volume and its CSI driver."
    SandboxFailed Transient "The pod's sandbox or network cannot be set up" "Check the node's network plugin and container runtime."
    RuntimeTimeout Transient "The container runtime does not answer in time" "Check the node's load and disk."
    Unrecognised Transient "Any other error" "Read the pod's Events and the kubelet's log."

    Unschedulable Unschedulable "The scheduler finds no node" "Add capacity, or check the requests, selectors, tolerations and claims."
    SchedulerAbsent Unschedulable "No scheduler has looked at the pod for 30 s" "Check schedulerName, and that this scheduler runs."

    RunnerFinished Finished "The runner has exited for good, and a sidecar keeps the pod alive" "Make the sidecar a native one: an init container with restartPolicy Always."
    PodLeftBehind Finished "A TaskRun has finished, and its pod is still Pending" "Delete the pod; the run's own status says why it ended."

    StartError Failed "The runtime could not start a container" "Check the container's command, mounts and memory limit."
    InitFailed Failed "An init container failed and is not restarted" "Read that container's log."
    RejectedByNode Failed "The kubelet refused or evicted the pod before its runner ran" "Check the pod's sysctls, operating system and requests against the node."
    RunnerRestartLoop Failed "The runner container is restarted again and again" "Set restartPolicy to Never, and read the runner's log."

    InvalidPod Creation "The API server or an admission check refuses the pod" "Correct the template; runner-gate check shows every fault."
    QuotaExceeded Creation "A ResourceQuota is full" "Wait for runners to finish, or raise the quota."
    DependencyMissing Creation "The pod's ServiceAccount, PriorityClass or RuntimeClass does not exist" "Create it, or correct its name in the template."
    NotRegistered Creation "No pod and no registration after 2 minutes" "Read the ARC controller's log, and check its GitHub credentials."
    RunnerFailed Creation "Its controller gave up on the runner for another reason" "Read the EphemeralRunner's status and the ARC controller's log."
    ProvisioningFailed Creation "Kueue's ProvisioningRequest failed" "Check the ProvisioningRequestConfig and the cluster autoscaler."
    WebhookFailed Creation "The API server cannot call an admission webhook for the pod" "Repair the webhook that the evidence names, or exempt the runners from it."

    RunnerExitedEarly Died "The runner ended by itself without a job, with any exit code" "Read the runner's log, and check its command, its version and its way to GitHub."
    SidecarExited Died "A container that the runner needs has failed, and the runner still runs" "Read that container's log with kubectl logs."
    RunnerOutOfMemory Died "The runner was killed for want of memory" "Raise the container's memory request and limit, or make the job need less."
    RunnerEvicted Died "The pod was evicted or preempted" "Run the job again, and keep drains and consolidation off busy runners."
    NodeLost Died "The pod's node has stopped answering, or is gone" "Check the node. Deleting a node that will not come back frees its pods."
    RunnerCrashed Died "The runner died in a job, or its pod vanished" "Run the job again, and look for what killed the runner or deleted its pod."

    DeregistrationStalled Stalled "The runner was deleted, and its controller has not deregistered it" "Read the ARC controller's log, and check its GitHub credentials."
    RunnerNotConnected Stalled "It has run for 2 minutes, and its log shows that it has not reached GitHub" "Check the runners' way to GitHub: DNS, proxy, firewall and NetworkPolicy."
    RunnerSpent Stalled "Its pod was made anew after it had a job, so it can never take one" "Delete the EphemeralRunner, and run the job again."
    StartStalled Stalled "No progress in one phase for 10 minutes, and no other cause" "Read the pod's Events and the log of its node's kubelet."
    InitStalled Stalled "One init container has run for 30 minutes" "Read that container's log. If it is meant to keep running, give it restartPolicy Always."
    VolumeNotProvisioned Stalled "The pod's claim cannot be provisioned" "Check the claim's storageClassName, and that class's provisioner."
    NotAdmissible Stalled "Kueue will never admit the workload" "Correct the queue's name, or the requests or the ClusterQueue's quota."
    WorkloadDeactivated Stalled "Kueue has given up on the workload" "Correct what the evidence names, then set the Workload's spec.active to true."
    PodGroupIncomplete Stalled "A Kueue pod group keeps its quota, and waits for a failed or deleted member to be replaced" "Create a replacement pod in the group, or delete the group's Workload."

    ScaleSetNotRegistered Pool "ARC has not registered the scale set with GitHub after 2 minutes" "Check githubConfigUrl, githubConfigSecret and runnerGroup; the ARC controller's log has GitHub's answer."
    ListenerFailing Pool "The listener keeps ending, cannot start, or is on a node that does not answer" "Read the listener's log, and check the GitHub credentials and listenerTemplate."
    ListenerAbsent Pool "There has been no listener for 2 minutes, and ARC has no reason for that" "Check that the ARC controller runs, and read its log."
    JobsNotTaken Pool "Jobs have waited for 5 minutes while runners are idle" "Delete the idle EphemeralRunners, so that ARC makes new ones. If those stay idle too, delete the listener's pod."
    RunnerOutdated Pool "GitHub refuses the runner's version" "Use a newer runner image."
    ControllerStalled Pool "Runners are wanted and none is being made, or the pool's deletion does not finish" "Check that the pool's controller runs, and read its log."
    DependencyTerminating Pool "The pool's ServiceAccount, or another object of its release, is being deleted" "Run the command in the evidence, then apply the release again."
}

impl Cause {
    /// Whether a runner with this cause runs and can do no work. It is removed only if a grace is set for the cause itself.
    pub fn wastes_slot(self) -> bool {
        matches!(self, Self::RunnerNotConnected | Self::JobsNotTaken | Self::RunnerSpent)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|cause| cause.name() == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_have_a_row_for_each_cause_and_no_other() {
        let documented: Vec<&str> =
            include_str!("../../docs/causes.md").lines().filter(|line| line.starts_with("| `")).collect();
        let row = |cause: &Cause| {
            format!("| `{}` | {} | {} | {} |", cause.name(), cause.class().name(), cause.meaning(), cause.advice())
        };
        let rows: Vec<String> = Cause::ALL.iter().map(row).collect();
        assert!(documented == rows, "docs/causes.md must have these rows:\n{}", rows.join("\n"));
    }
}
