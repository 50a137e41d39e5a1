//! Works out the pod that legacy ARC would build, as far as that bears on whether it is valid.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::parts::Part;
use crate::model::annotations::RUNNER;
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::kind::Kind;
use crate::model::pod::{self, Amount};
use crate::systems::arc::admission::collision;
use crate::systems::template::fill;
use crate::systems::{Object, Role, Template, template_root};

const DOCKER: &str = "docker";
const WORK: &str = "work";
const VAR_RUN: &str = "var-run";

/// The fields of a flattened runner spec that ARC copies to the pod as they are.
const POD_FIELDS: &[&str] = &[
    "affinity",
    "automountServiceAccountToken",
    "dnsConfig",
    "dnsPolicy",
    "enableServiceLinks",
    "ephemeralContainers",
    "hostAliases",
    "imagePullSecrets",
    "initContainers",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "securityContext",
    "serviceAccountName",
    "terminationGracePeriodSeconds",
    "tolerations",
    "topologySpreadConstraints",
];

/// The lists that are taken apart here. The parser never sees them as written, so their shape is checked first.
#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map")]
struct Lists {
    containers: Vec<pod::Container>,
    sidecar_containers: Vec<pod::Container>,
    volumes: Vec<pod::Volume>,
    volume_mounts: Vec<pod::Mount>,
    docker_volume_mounts: Vec<pod::Mount>,
}

struct Builder {
    /// ARC's own settings: the flattened spec, or a RunnerSet's `spec`.
    settings: Part,
    spec: Part,
    containers: Vec<Part>,
    findings: Vec<Finding>,
}

pub fn pod(object: &mut Object) -> Template {
    let root = FieldPath::parse(template_root(object.kind));
    let mut part = |path: FieldPath| {
        let json = object.take(&path.to_string());
        Part::written(if json.is_null() { json!({}) } else { json }, path)
    };
    let (metadata, written) = (part(root.key("metadata")), part(root.key("spec")));
    let malformed = pod::parse::<Lists>(&written.json)
        .err()
        .map(|finding| Finding { field: root.key("spec").join(&finding.field.0), ..*finding });
    let settings =
        (object.kind == Kind::RunnerSet).then(|| Part::written(object.take("spec"), FieldPath::parse("spec")));
    let builder = match settings {
        Some(settings) => Builder::runner_set(settings, written),
        None => Builder::flattened(written),
    };
    let mut template = Template::new(metadata.json, Value::Null, &root, Role::Managed);
    template.pod["spec"] = builder.spec.finish(&FieldPath::parse("spec"), &mut template.origins);
    template.triable = malformed.is_none();
    template.findings = malformed.map_or(builder.findings, |finding| vec![finding]);
    template
}

fn named<'a>(parts: &'a mut [Part], name: &str) -> Option<&'a mut Part> {
    parts.iter_mut().find(|part| part.name() == name)
}

impl Builder {
    fn flattened(mut settings: Part) -> Self {
        let moved = POD_FIELDS.iter().filter_map(|key| settings.json.as_object_mut()?.remove_entry(*key));
        let spec = Part::written(Value::Object(moved.collect()), settings.origin.clone().unwrap_or_default());
        let mut this = Self { containers: settings.take_list("containers"), settings, spec, findings: Vec::new() };
        if this.containers.is_empty() {
            this.containers.push(Part::added(json!({"name": RUNNER})));
            this.containers.extend(this.has_sidecar().then(|| Part::added(json!({"name": DOCKER}))));
        } else if this.kubernetes_mode() && named(&mut this.containers, RUNNER).is_none() {
            this.refuse(
                "containers",
                "kubernetes mode needs a container named \"runner\" in this list",
                "add one, or remove the list",
            );
        }
        // Top-level fields fill in only the containers that are listed by now, and only where those are silent.
        if let Some(runner) = named(&mut this.containers, RUNNER) {
            for field in ["imagePullPolicy", "envFrom", "env", "resources.requests", "resources.limits"] {
                runner.borrow(field, &this.settings, field, false);
            }
        }
        if let Some(docker) = named(&mut this.containers, DOCKER) {
            docker.borrow("env", &this.settings, "dockerEnv", false);
            docker.borrow("resources.requests", &this.settings, "dockerdContainerResources.requests", false);
            docker.borrow("resources.limits", &this.settings, "dockerdContainerResources.limits", false);
            if docker.list("volumeMounts").is_empty() {
                *docker.list("volumeMounts") = this.settings.take_list("dockerVolumeMounts");
            }
        }
        *this.spec.list("volumes") = this.settings.take_list("volumes");
        this.complete();
        this.mount_on_first_container();
        this.containers.extend(this.settings.take_list("sidecarContainers"));
        this.done()
    }

    fn runner_set(settings: Part, mut spec: Part) -> Self {
        let mut this = Self { containers: spec.take_list("containers"), settings, spec, findings: Vec::new() };
        if this.kubernetes_mode() {
            if let Some(fields) = this.spec.json.as_object_mut() {
                fields.remove("serviceAccountName");
            }
            this.spec.borrow("serviceAccountName", &this.settings, "serviceAccountName", true);
        }
        this.complete();
        // The StatefulSet turns each claim template into a volume, in place of any of that name.
        let claims = this.settings.take_list("volumeClaimTemplates");
        let claims: BTreeMap<&str, &Part> =
            claims.iter().map(|claim| (claim.json["metadata"]["name"].text(), claim)).collect();
        this.spec.list("volumes").retain(|volume| !claims.contains_key(volume.name()));
        for (name, claim) in claims {
            let claim_spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
            let volume = json!({"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec}}});
            let mut volume = Part::written(volume, claim.field("metadata").unwrap_or_default());
            for field in ["spec.volumeMode", "spec.storageClassName"] {
                volume.borrow(&format!("ephemeral.volumeClaimTemplate.{field}"), claim, field, true);
            }
            this.spec.list("volumes").push(volume);
        }
        this.done()
    }

    fn done(mut self) -> Self {
        *self.spec.list("containers") = std::mem::take(&mut self.containers);
        if let Some(fields) = self.spec.json.as_object_mut() {
            fields.insert("restartPolicy".to_owned(), "Never".into());
        }
        self
    }

    fn kubernetes_mode(&self) -> bool {
        self.settings.json["containerMode"] == "kubernetes"
    }

    fn docker_in_runner(&self) -> bool {
        self.settings.json["dockerdWithinRunnerContainer"] == true && !self.kubernetes_mode()
    }

    fn has_sidecar(&self) -> bool {
        self.settings.json["dockerEnabled"] != false && !self.docker_in_runner() && !self.kubernetes_mode()
    }

    fn refuse(&mut self, setting: &str, message: &str, fix: &str) {
        self.findings.push(Finding::new(
            Rule::ArcSetting,
            self.settings.field(setting).unwrap_or_default(),
            message,
            fix,
        ));
    }

    /// Adds the containers, volumes and mounts that every kind gets.
    fn complete(&mut self) {
        if self.kubernetes_mode() {
            self.containers.retain(|container| container.name() != DOCKER);
        }
        if named(&mut self.containers, RUNNER).is_none() {
            self.containers.insert(0, Part::added(json!({"name": RUNNER})));
        }
        let (may_be_privileged, docker_in_runner) =
            (self.spec.json["securityContext"]["seLinuxOptions"].is_null(), self.docker_in_runner());
        if let Some(runner) = named(&mut self.containers, RUNNER) {
            runner.borrow("image", &self.settings, "image", true);
            fill(&mut runner.json, "image", "summerwind/actions-runner:latest".into());
            if docker_in_runner && may_be_privileged {
                json_patch::merge(&mut runner.json, &json!({"securityContext": {"privileged": true}}));
            }
        }
        let work_dir = Some(self.settings.json["workDir"].text())
            .filter(|dir| !dir.is_empty())
            .unwrap_or("/runner/_work")
            .to_owned();
        let size = &self.settings.json["volumeSizeLimit"];
        let has_runner_volume = *size != 0 && Amount::parse(size.text()) != Some(Amount::ZERO);
        if has_runner_volume {
            let mut volume = Part::added(json!({"name": RUNNER, "emptyDir": {}}));
            volume.borrow("emptyDir.medium", &self.settings, "volumeStorageMedium", true);
            volume.borrow("emptyDir.sizeLimit", &self.settings, "volumeSizeLimit", true);
            self.add_volume(volume);
            self.add_mount(RUNNER, RUNNER, "/runner");
        }
        if self.kubernetes_mode() {
            self.claim_work_volume(&work_dir);
        } else if self.has_sidecar() {
            if !has_runner_volume {
                self.refuse(
                    "volumeSizeLimit",
                    "0 removes the volume that the docker sidecar shares",
                    "remove it, or switch the sidecar off",
                );
            }
            self.add_sidecar(&work_dir, may_be_privileged, has_runner_volume);
        }
    }

    fn add_sidecar(&mut self, work_dir: &str, privileged: bool, has_runner_volume: bool) {
        if named(&mut self.containers, DOCKER).is_none() {
            self.containers.push(Part::added(json!({"name": DOCKER})));
        }
        if let Some(docker) = named(&mut self.containers, DOCKER) {
            fill(&mut docker.json, "image", "docker:dind".into());
            fill(&mut docker.json, "securityContext", json!({"privileged": privileged}));
        }
        if named(self.spec.list("volumes"), WORK).is_none() {
            self.add_volume(Part::added(json!({"name": WORK, "emptyDir": {}})));
        }
        self.add_volume(Part::added(json!({"name": VAR_RUN, "emptyDir": {"medium": "Memory"}})));
        if has_runner_volume {
            self.add_mount(DOCKER, RUNNER, "/runner");
        }
        for container in [RUNNER, DOCKER] {
            for (volume, path) in [(WORK, work_dir), (VAR_RUN, "/run")] {
                if named(&mut self.containers, container)
                    .is_some_and(|container| named(container.list("volumeMounts"), volume).is_none())
                {
                    self.add_mount(container, volume, path);
                }
            }
        }
    }

    fn claim_work_volume(&mut self, work_dir: &str) {
        if self.settings.json["workVolumeClaimTemplate"].is_null() {
            self.refuse("workVolumeClaimTemplate", "is missing", "set it; kubernetes mode needs it");
            return self.add_volume(Part::added(json!({"name": WORK})));
        }
        let mut volume = Part::added(json!({"name": WORK}));
        volume.borrow("ephemeral.volumeClaimTemplate.spec", &self.settings, "workVolumeClaimTemplate", true);
        self.add_volume(volume);
        let own = named(&mut self.containers, RUNNER)
            .and_then(|runner| named(runner.list("volumeMounts"), WORK)?.field("name"));
        match own {
            Some(field) => self.findings.push(collision(field, "a mount of", WORK)),
            None => self.add_mount(RUNNER, WORK, work_dir),
        }
    }

    fn add_volume(&mut self, volume: Part) {
        match named(self.spec.list("volumes"), volume.name()).and_then(|own| own.field("name")) {
            Some(field) => self.findings.push(collision(field, "a volume named", volume.name())),
            None => self.spec.list("volumes").push(volume),
        }
    }

    fn add_mount(&mut self, container: &str, volume: &str, path: &str) {
        let Some(mounts) = named(&mut self.containers, container).map(|container| container.list("volumeMounts"))
        else {
            return;
        };
        match mounts.iter().find(|mount| mount.json["mountPath"] == path) {
            // Two of ARC's own mounts can only meet through `workDir`.
            Some(taken) => self.findings.extend(
                taken
                    .field("mountPath")
                    .or(self.settings.field("workDir"))
                    .map(|field| collision(field, "a mount at", path)),
            ),
            None => mounts.push(Part::added(json!({"name": volume, "mountPath": path}))),
        }
    }

    /// The top-level `volumeMounts` go to whichever container comes first. One of `work` replaces ARC's.
    fn mount_on_first_container(&mut self) {
        let kubernetes_mode = self.kubernetes_mode();
        let mut written = self.settings.take_list("volumeMounts");
        let Some(mounts) = self.containers.first_mut().map(|container| container.list("volumeMounts")) else { return };
        if let Some(work) = named(&mut written, WORK) {
            self.findings.extend(
                work.field("name").filter(|_| kubernetes_mode).map(|field| collision(field, "a mount of", WORK)),
            );
            if let Some(replaced) = mounts.iter().position(|mount| mount.name() == WORK) {
                mounts.remove(replaced);
            }
        }
        let added: Vec<String> =
            mounts.iter().filter(|mount| mount.origin.is_none()).map(|mount| mount.json["mountPath"].owned()).collect();
        for mount in written {
            match added.iter().find(|path| mount.json["mountPath"] == **path) {
                Some(path) => {
                    self.findings.extend(mount.field("mountPath").map(|field| collision(field, "a mount at", path)));
                }
                None => mounts.push(mount),
            }
        }
    }
}
