//! Volumes, and the sources that Kubernetes itself fills.

use ahash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::{claim_template, downward, storage};
use crate::model::catalog::Rule;
use crate::model::pod::{self, FileItem, Files, Pod, Projected, Syntax, Volume};
use crate::model::text::quote;
use crate::rules::At;

const HOST_PATH_TYPES: &[&str] =
    &["", "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"];

pub fn check(at: At<'_>, pod: &Pod) {
    let (at, volumes) = (at.rule(Rule::Volume), &pod.spec.volumes);
    let ephemeral = volumes.iter().filter(|volume| volume.ephemeral.is_some() && !pod.metadata.name.is_empty());
    let own_claims: HashSet<String> =
        ephemeral.map(|volume| format!("{}-{}", pod.metadata.name, volume.name)).collect();
    let mut names = HashMap::with_capacity(volumes.len());
    at.each("volumes", volumes, |at, volume| {
        let has_image = volume.image.is_some();
        let at = if has_image { where_images_stay(at) } else { at };
        let name = at.key("name");
        if name.syntax(&volume.name, Syntax::DnsLabel) {
            let earlier = names.insert(&volume.name, has_image);
            (if earlier == Some(true) { where_images_stay(name) } else { name })
                .unique(earlier.is_none(), &volume.name);
        }
        source(if has_image { at.since(35) } else { at }, volume);
        storage::iscsi_name(at.key("name"), volume);
        if volume.ephemeral.is_some() && pod.metadata.name.len() + 1 + volume.name.len() > 253 {
            at.key("name")
                .report("gives a claim name of more than 253 characters, joined to the pod's name", "shorten it");
        }
        if volume.persistent_volume_claim.as_ref().is_some_and(|claim| own_claims.contains(&*claim.claim_name)) {
            at.key("persistentVolumeClaim")
                .key("claimName")
                .report("names the claim of an ephemeral volume", "mount that volume instead");
        }
    });
}

/// Kubernetes 1.31 to 1.34 drop an image volume, along with its mounts. 1.30 does not know the field, and sees an `emptyDir`.
pub fn where_images_stay(at: At<'_>) -> At<'_> {
    if at.version() == Some(30) { at } else { at.since(35) }
}

/// A volume with no source is an `emptyDir`.
fn source(at: At<'_>, volume: &Volume) {
    let common = [
        ("emptyDir", volume.empty_dir.is_some()),
        ("hostPath", volume.host_path.is_some()),
        ("secret", volume.secret.is_some()),
        ("configMap", volume.config_map.is_some()),
        ("downwardAPI", volume.downward_api.is_some()),
        ("projected", volume.projected.is_some()),
        ("persistentVolumeClaim", volume.persistent_volume_claim.is_some()),
        ("ephemeral", volume.ephemeral.is_some()),
        ("image", volume.image.is_some()),
    ];
    if volume.other.is_empty() {
        at.at_most_one(&common);
    } else {
        let rare = volume.other.iter().filter(|(kind, source)| storage::check(at.key(kind), kind, source));
        at.at_most_one(&common.into_iter().chain(rare.map(|(kind, _)| (kind.as_str(), true))).collect::<Vec<_>>());
    }
    at.some("emptyDir", volume.empty_dir.as_ref(), |at, dir| {
        at.some("sizeLimit", dir.size_limit.as_ref(), |at, size| _ = at.quantity(size));
    });
    at.some("image", volume.image.as_ref(), |at, image| {
        at.key("reference").required(&image.reference, "the image to mount");
        at.key("pullPolicy").one_of(&image.pull_policy, &["", "Always", "IfNotPresent", "Never"]);
    });
    at.some("hostPath", volume.host_path.as_ref(), |at, host| {
        at.key("path").required(&host.path, "a path on the node");
        at.key("path").no_parent_steps(&host.path);
        at.key("type").one_of(&host.r#type, HOST_PATH_TYPES);
    });
    at.some("secret", volume.secret.as_ref(), |at, files| {
        at.key("secretName").required(&files.secret_name, "the Secret's name");
        default_mode(at, files);
        at.each("items", &files.items, keyed_file);
    });
    at.some("configMap", volume.config_map.as_ref(), |at, files| {
        default_mode(at, files);
        named_files(at, files);
    });
    at.some("downwardAPI", volume.downward_api.as_ref(), |at, files| {
        default_mode(at, files);
        at.each("items", &files.items, downward_file);
    });
    at.some("projected", volume.projected.as_deref(), projected);
    at.some("persistentVolumeClaim", volume.persistent_volume_claim.as_ref(), |at, claim| {
        at.key("claimName").required(&claim.claim_name, "the claim's name");
    });
    at.some("ephemeral", volume.ephemeral.as_ref(), |at, ephemeral| match &ephemeral.volume_claim_template {
        Some(template) => claim_template::check(at.key("volumeClaimTemplate"), template),
        None => at.key("volumeClaimTemplate").report("is missing", "describe the claim to create"),
    });
}

fn default_mode(at: At<'_>, files: &Files) {
    match files.default_mode.as_ref().map(pod::parse).transpose() {
        Ok(parsed) => mode(at, "defaultMode", parsed),
        Err(finding) => at.rule(Rule::Malformed).key("defaultMode").report(finding.message, finding.fix),
    }
}

fn mode(at: At<'_>, key: &str, mode: Option<i32>) {
    if let Some(mode) = mode.filter(|mode| !(0..=0o777).contains(mode)) {
        let looks_octal = i32::from_str_radix(&mode.to_string(), 8).is_ok_and(|octal| (0..=0o777).contains(&octal));
        let fix = if looks_octal {
            format!("write 0{mode}, with a leading zero for octal")
        } else {
            "use 0 to 0777 (511)".to_owned()
        };
        at.key(key).report(format!("{mode} is not a file mode"), fix);
    }
}

fn file_path(at: At<'_>, path: &str) {
    at.required(path, "the file's path in the volume");
    at.relative_path(path);
    if path.starts_with("..") && path != ".." && !path.starts_with("../") {
        at.report(format!("{} starts with \"..\", which Kubernetes reserves", quote(path)), "choose another name");
    }
}

fn named_files(at: At<'_>, files: &Files) {
    at.key("name").required(&files.name, "the name of the object to mount");
    at.each("items", &files.items, keyed_file);
}

fn keyed_file(at: At<'_>, item: &FileItem) {
    at.key("key").required(&item.key, "the key to mount");
    file_path(at.key("path"), &item.path);
    mode(at, "mode", item.mode);
}

fn downward_file(at: At<'_>, item: &FileItem) {
    file_path(at.key("path"), &item.path);
    mode(at, "mode", item.mode);
    at.exactly_one(&[("fieldRef", item.field_ref.is_some()), ("resourceFieldRef", item.resource_field_ref.is_some())]);
    at.some("fieldRef", item.field_ref.as_ref(), |at, field| downward::field(at, field, downward::VOLUME_FIELDS));
    at.some("resourceFieldRef", item.resource_field_ref.as_ref(), |at, resource| {
        at.key("containerName").required(&resource.container_name, "the container whose resource is meant");
        downward::resource(at, resource);
    });
}

fn projected(at: At<'_>, projected: &Projected) {
    mode(at, "defaultMode", projected.default_mode);
    let mut paths = HashSet::with_capacity(projected.sources.len());
    at.each("sources", &projected.sources, |at, source| {
        at.at_most_one(&[
            ("secret", source.secret.is_some()),
            ("configMap", source.config_map.is_some()),
            ("downwardAPI", source.downward_api.is_some()),
            ("serviceAccountToken", source.service_account_token.is_some()),
        ]);
        at.some("secret", source.secret.as_ref(), named_files);
        at.some("configMap", source.config_map.as_ref(), named_files);
        at.some("downwardAPI", source.downward_api.as_ref(), |at, files| at.each("items", &files.items, downward_file));
        at.some("serviceAccountToken", source.service_account_token.as_ref(), |at, token| {
            at.some("expirationSeconds", token.expiration_seconds, |at, seconds| at.within(seconds, 600..=1 << 32));
            file_path(at.key("path"), &token.path);
        });
        for (key, files) in
            [("secret", &source.secret), ("configMap", &source.config_map), ("downwardAPI", &source.downward_api)]
        {
            at.some(key, files.as_ref(), |at, files| {
                at.each("items", &files.items, |at, item| {
                    at.key("path").unique(item.path.is_empty() || paths.insert(&item.path), &item.path);
                });
            });
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_projected_source_has_no_default_mode_to_judge() {
        let source = "{configMap: {name: a, defaultMode: '0644'}}";
        accepts(&spec(&format!("volumes: [{{name: a, projected: {{sources: [{source}]}}}}]")));
        let volume = spec("volumes: [{name: a, configMap: {name: a, defaultMode: '0644'}}]");
        rejects(&volume, "api/malformed spec.volumes[0].configMap.defaultMode");
    }

    #[test]
    fn a_volume_has_at_most_one_source() {
        accepts(&spec("volumes: [{name: a}, {name: b, fromTheFuture: {}}]"));
        rejects(&spec("volumes: [{name: a, emptyDir: {}, nfs: {server: a, path: /}}]"), "api/volume spec.volumes[0]");
    }

    #[test]
    fn a_decimal_mode_gets_its_zero() {
        let message = rejects(
            &spec("volumes: [{name: a, secret: {secretName: a, defaultMode: 644}}]"),
            "api/volume spec.volumes[0].secret.defaultMode",
        );
        assert!(message.contains("write 0644"));
    }
}
