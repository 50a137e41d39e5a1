//! What stops GitHub's own runner image, by its Dockerfile, its start-up scripts and the container hooks that it ships.

use super::runner_container::Runner;
use crate::model::catalog::Rule;
use crate::model::pod::{Container, Volume, image, path};
use crate::model::text::quote;

const HOME: &str = "/home/runner";
const SCRIPT: &str = "/home/runner/run.sh";
/// What that script copies and runs, and the start of the name of its source.
const HELPER: &str = "/home/runner/run-helper.sh";
/// The first release whose home any user may write to.
const OPEN_HOME_RELEASE: u32 = 330;
const WORK: &str = "/home/runner/_work";
/// The hooks that put the work folder on a claim, and those that copy it.
const CLAIM_HOOKS: &str = "/home/runner/k8s/index.js";
const COPYING_HOOKS: &str = "/home/runner/k8s-novolume/index.js";
/// Storage classes with one of these words in their name make folders that anyone may write to, or ignore `fsGroup`.
const OPEN_STORAGE: [&str; 7] = ["local-path", "hostpath", "host-path", "nfs", "efs", "file", "blob"];

pub fn check(runner: &Runner<'_>) {
    command(runner);
    if !runs_stock_script(runner.container) {
        // A wrapper may prepare anything before it starts the runner.
        return;
    }
    match runner.container.mount_over(SCRIPT) {
        Some(_) => hidden(runner, SCRIPT),
        None if runner.container.volume_mounts.iter().any(|mount| mount.path.starts_with(HELPER)) => {}
        None => as_shipped(runner),
    }
    hidden(runner, "/home/runner/bin/Runner.Listener");
    work_volume(runner);
    hooks(runner);
}

/// Whether the container starts with the image's own script.
pub fn runs_stock_script(container: &Container) -> bool {
    let in_home = container.working_dir.is_empty() || path::is_same(&container.working_dir, HOME);
    container.words().next().is_some_and(|program| program == SCRIPT || (program == "./run.sh" && in_home))
}

fn command(Runner { at, container, .. }: &Runner<'_>) {
    let at = at.rule(Rule::Command);
    let Some(program) = container.words().next() else {
        return at
            .key("command")
            .report("this image exits at once without a command", format!("set it to [\"{SCRIPT}\"]"));
    };
    // The image's home is not on the PATH, and other images keep the script elsewhere.
    let is_elsewhere = program.starts_with('/') && program.ends_with("/run.sh") && !path::is_same(program, SCRIPT);
    if program == "run.sh" || (is_elsewhere && container.mount_over(program).is_none()) {
        let list = at.key(if container.command.is_empty() { "args" } else { "command" });
        list.index(0).report_slip("this image has no such program", Some(SCRIPT), "");
    }
}

/// The faults of a runner whose scripts are the image's, with no volume in their place.
fn as_shipped(Runner { spec_at, at, spec, container }: &Runner<'_>) {
    let own = container.security_context.as_deref();
    let user = spec.effective(container, |context| context.run_as_user);
    let level = if own.is_some_and(|own| own.run_as_user.is_some()) { at } else { spec_at };
    let is_refused_as_root = spec.effective(container, |context| context.run_as_non_root) == Some(true);
    if user == Some(0) && !is_refused_as_root && container.lacks_variable("RUNNER_ALLOW_RUNASROOT") {
        level.rule(Rule::RootUser).key("securityContext").key("runAsUser").report(
            "GitHub's runner exits at once as root",
            "use 1001, or set the env entry RUNNER_ALLOW_RUNASROOT to \"1\"",
        );
    }
    let context = at.key("securityContext");
    if own.is_some_and(|own| own.read_only_root_filesystem == Some(true)) {
        context.rule(Rule::Home).key("readOnlyRootFilesystem").report(
            format!("GitHub's runner must write to {HOME}"),
            "remove it, or copy that folder into a volume with an init container and mount it there",
        );
    }
    if user.is_some_and(|user| !matches!(user, 0 | 1001))
        && image::stock_runner_release(&container.image).is_some_and(|release| release < OPEN_HOME_RELEASE)
    {
        level.rule(Rule::StockImage).key("securityContext").key("runAsUser").report(
            format!("before version 2.{OPEN_HOME_RELEASE}, only user 1001 can write to {HOME}"),
            "use 1001, or a newer image",
        );
    }
    let updates_certificates =
        container.variable("RUNNER_UPDATE_CA_CERTS").is_some_and(|(_, entry)| entry.value.is_set());
    if updates_certificates && user != Some(0) && own.is_some_and(|own| own.allow_privilege_escalation == Some(false)) {
        context.rule(Rule::StockImage).key("allowPrivilegeEscalation").report(
            "RUNNER_UPDATE_CA_CERTS needs sudo, which this forbids, so the runner will not trust your certificate",
            "remove it, or mount a certificate bundle that already holds yours",
        );
    }
    if spec.node_selector.get("kubernetes.io/os").is_some_and(|os| os == "windows") {
        at.rule(Rule::StockImage).key("image").report("this image is only built for Linux", "use an image for Windows");
    }
}

/// Reports a volume that starts empty and covers one of the image's files.
fn hidden(runner: &Runner<'_>, file: &str) {
    let Some((index, mount)) = runner.container.mount_over(file) else { return };
    let starts_empty = |volume: &Volume| {
        volume.is_empty_dir()
            || volume.own_claim().is_some_and(|claim| {
                claim.data_source.is_none() && claim.data_source_ref.is_none() && claim.selector.is_none()
            })
    };
    // A mount that hides the script too has been reported for that.
    let is_repeat = file != SCRIPT && path::is_within(SCRIPT, &mount.path);
    if !is_repeat
        && runner.spec.volume(&mount.name).is_some_and(starts_empty)
        && runner.sharing(&mount.name).next().is_none()
    {
        let mounts = runner.at.key("volumeMounts").rule(Rule::Home);
        mounts.index(index).key("mountPath").report(
            format!("the empty volume {} hides {file}", quote(&mount.name)),
            format!("mount it at {WORK}, or fill it from an init container"),
        );
    }
}

/// A new disk belongs to root, and the runner is user 1001.
fn work_volume(runner: &Runner<'_>) {
    let Runner { spec, container, .. } = runner;
    let Some((index, mount)) = container.mount_over(WORK) else { return };
    if mount.read_only {
        let mounts = runner.at.key("volumeMounts").rule(Rule::WorkVolume);
        return mounts.index(index).key("readOnly").report("jobs cannot write to the work folder", "remove it");
    }
    let Some(claim) = spec.volume(&mount.name).and_then(Volume::own_claim) else { return };
    let is_open = claim.access_modes.iter().any(|mode| mode == "ReadWriteMany")
        || OPEN_STORAGE.iter().any(|word| claim.storage_class_name.contains(word));
    let has_group = spec.security_context.as_ref().is_some_and(|context| context.fs_group.is_some());
    let is_root = spec.effective(container, |context| context.run_as_user) == Some(0);
    // A plain init container or a hook may change the owner.
    let is_prepared = runner.sharing(&mount.name).any(|other| !other.is_sidecar())
        || container.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.post_start.is_some());
    if !(is_open || has_group || is_root || is_prepared) {
        runner.spec_at.rule(Rule::WorkVolume).key("securityContext").key("fsGroup").report(
            format!("is missing, so on most disks jobs cannot write to the volume {}", quote(&mount.name)),
            "set it to 1001",
        );
    }
}

/// What the container hooks need in order to create a workflow pod.
fn hooks(Runner { spec_at, at, spec, container }: &Runner<'_>) {
    let Some((index, entry)) = container.variable("ACTIONS_RUNNER_CONTAINER_HOOKS") else { return };
    let hooks = entry.value.reveal();
    if !matches!(hooks, CLAIM_HOOKS | COPYING_HOOKS) || container.mount_over(hooks).is_some() {
        return;
    }
    let env = at.key("env").rule(Rule::StockImage);
    if container.lacks_variable("ACTIONS_RUNNER_POD_NAME") {
        env.index(index).key("name").report(
            "the container hooks fail without ACTIONS_RUNNER_POD_NAME",
            "add that entry, with a fieldRef to metadata.name",
        );
    }
    // They mount the claim `<pod>-work`, which only an ephemeral volume of that name makes.
    let has_claim = spec.volume("work").is_some_and(|volume| volume.ephemeral.is_some());
    if hooks == CLAIM_HOOKS && !has_claim && container.lacks_variable("ACTIONS_RUNNER_CLAIM_NAME") {
        spec_at.rule(Rule::WorkVolume).key("volumes").report(
            "the container hooks need an ephemeral volume named \"work\" for the workflow pod",
            "add one, or name a claim in ACTIONS_RUNNER_CLAIM_NAME",
        );
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::runner::testing::found;

    #[test]
    fn root_needs_permission() {
        let root = "securityContext: {runAsUser: 0}";
        assert_eq!(found(root, ""), ["runner/root-user spec.containers[0].securityContext.runAsUser"]);
        assert_eq!(found("", root), ["runner/root-user spec.securityContext.runAsUser"]);
        for excuse in [
            "env: [{name: RUNNER_ALLOW_RUNASROOT, value: '1'}]",
            "envFrom: [{configMapRef: {name: a}}]",
            "command: [sh, -c, 'su runner -c ./run.sh']",
            "image: example.com/runner",
            "image: ghcr.io/actions/actions-runner-custom",
            "volumeMounts: [{name: a, mountPath: /home/runner/run-helper.sh.template, subPath: a}]",
            "securityContext: {runAsUser: 1001}",
        ] {
            assert_eq!(found(excuse, root), [""; 0], "{excuse}");
        }
    }

    #[test]
    fn the_home_must_be_there_and_writable() {
        let at = |path: &str| format!("volumeMounts: [{{name: a, mountPath: {path}}}]");
        for path in ["/home/runner", "/home/", "/home/runner/bin"] {
            assert_eq!(
                found(&at(path), "volumes: [{name: a}]"),
                ["runner/home spec.containers[0].volumeMounts[0].mountPath"]
            );
        }
        assert_eq!(found(&at("/home/runner/_work"), "volumes: [{name: a}]"), [""; 0]);
        assert_eq!(found(&at("/home/runner"), "volumes: [{name: a, persistentVolumeClaim: {claimName: a}}]"), [""; 0]);
        let read_only = "securityContext: {readOnlyRootFilesystem: true}";
        assert_eq!(found(read_only, ""), ["runner/home spec.containers[0].securityContext.readOnlyRootFilesystem"]);
        let filled = format!("volumes: [{{name: a}}], initContainers: [{{name: copy, {}}}]", at("/copy"));
        assert_eq!(found(&format!("{read_only}, {}", at("/home/runner")), &filled), [""; 0]);
    }

    #[test]
    fn older_images_keep_their_home_to_one_user() {
        let running = |tag: &str| {
            found(&format!("image: 'ghcr.io/actions/actions-runner:{tag}'"), "securityContext: {runAsUser: 1000}")
        };
        assert_eq!(running("2.329.0"), ["runner/stock-image spec.securityContext.runAsUser"]);
        assert_eq!([running("2.330.0"), running("latest")], [[""; 0]; 2]);
    }

    #[test]
    fn a_new_disk_needs_a_group() {
        let mount = "volumeMounts: [{name: work, mountPath: /home/runner/_work}]";
        let claim = |class: &str| {
            format!(
                "volumes: [{{name: work, ephemeral: {{volumeClaimTemplate: {{spec: {{storageClassName: {class}}}}}}}}}]"
            )
        };
        assert_eq!(found(mount, &claim("gp3")), ["runner/work-volume spec.securityContext.fsGroup"]);
        assert_eq!(found(mount, &claim("local-path")), [""; 0]);
        assert_eq!(found(mount, &format!("{}, securityContext: {{fsGroup: 123}}", claim("gp3"))), [""; 0]);
        assert_eq!(found(mount, &format!("{}, initContainers: [{{name: chown, {mount}}}]", claim("gp3"))), [""; 0]);
    }

    #[test]
    fn the_script_the_hooks_and_the_certificates() {
        for program in ["run.sh", "/actions-runner/run.sh"] {
            assert_eq!(found(&format!("command: [{program}]"), ""), ["runner/command spec.containers[0].command[0]"]);
        }
        assert_eq!(found("command: [./run.sh]", ""), [""; 0]);
        assert_eq!(
            found("env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s/index.js}]", ""),
            ["runner/stock-image spec.containers[0].env[0].name", "runner/work-volume spec.volumes"]
        );
        assert_eq!(
            found(
                "env: [{name: RUNNER_UPDATE_CA_CERTS, value: '1'}], securityContext: {allowPrivilegeEscalation: false}",
                ""
            ),
            ["runner/stock-image spec.containers[0].securityContext.allowPrivilegeEscalation"]
        );
    }
}
