//! `env` and `envFrom`.

use std::cell::LazyCell;

use ahash::HashSet;

use super::{downward, metadata};
use crate::model::catalog::Rule;
use crate::model::pod::{EnvFrom, EnvVar, FileKeyRef, PodSpec, Syntax};
use crate::rules::{At, each_container};

pub fn check(at: At<'_>, spec: &PodSpec) {
    let empty_dirs = LazyCell::new(|| {
        spec.volumes
            .iter()
            .filter(|volume| volume.is_empty_dir())
            .map(|volume| volume.name.as_str())
            .collect::<HashSet<_>>()
    });
    let is_empty_dir = |name: &str| empty_dirs.contains(name);
    each_container(at.rule(Rule::Env), spec, |at, container| {
        at.each("env", &container.env, |at, entry| variable(at, entry, &is_empty_dir));
        at.each("envFrom", &container.env_from, import);
    });
}

fn variable(at: At<'_>, variable: &EnvVar, is_empty_dir: &dyn Fn(&str) -> bool) {
    if variable.name.bytes().any(|byte| byte == b'=') {
        // What follows the sign is a value, and must stay out of messages.
        at.key("name").report("holds '='", "put the name in name and the value in value");
    } else {
        name(at.key("name"), &variable.name);
    }
    at.some("valueFrom", variable.value_from.as_deref(), |at, source| {
        let sources = [
            ("fieldRef", source.field_ref.is_some()),
            ("resourceFieldRef", source.resource_field_ref.is_some()),
            ("configMapKeyRef", source.config_map_key_ref.is_some()),
            ("secretKeyRef", source.secret_key_ref.is_some()),
        ];
        if let Some(file) = &source.file_key_ref {
            if sources.iter().any(|(_, is_set)| *is_set) {
                at.at_most_one(&sources);
                at.since(35).key("fileKeyRef").report("is set beside another source", "keep only one of them");
            } else {
                at.until(34).key("fileKeyRef").report("is dropped, which leaves no source", "use another source");
            }
            file_key(at.since(35).key("fileKeyRef"), file, is_empty_dir);
        } else {
            at.exactly_one(&sources);
        }
        if variable.value.is_set() {
            at.report("is set beside a value", "keep only one of them");
        }
        at.some("fieldRef", source.field_ref.as_ref(), |at, field| downward::field(at, field, downward::ENV_FIELDS));
        at.some("resourceFieldRef", source.resource_field_ref.as_ref(), downward::resource);
        for (key, reference) in
            [("configMapKeyRef", &source.config_map_key_ref), ("secretKeyRef", &source.secret_key_ref)]
        {
            at.some(key, reference.as_ref(), |at, reference| {
                at.key("name").syntax(&reference.name, Syntax::DnsSubdomain);
                at.key("key").syntax(&reference.key, Syntax::DataKey);
            });
        }
    });
}

fn name(at: At<'_>, name: &str) {
    if !Syntax::StrictEnvName.accepts(name) && at.syntax(name, Syntax::EnvName) {
        at.until(31).syntax(name, Syntax::StrictEnvName);
    }
}

fn file_key(at: At<'_>, file: &FileKeyRef, is_empty_dir: &dyn Fn(&str) -> bool) {
    at.key("key").syntax(&file.key, Syntax::EnvName);
    at.key("path").required(&file.path, "the file's path in the volume");
    at.key("path").no_parent_steps(&file.path);
    if !is_empty_dir(&file.volume_name) {
        at.key("volumeName").report("names no emptyDir volume", "declare one under volumes");
    }
}

fn import(at: At<'_>, import: &EnvFrom) {
    if !import.prefix.is_empty() {
        name(at.key("prefix"), &import.prefix);
    }
    let sources = [("configMapRef", &import.config_map_ref), ("secretRef", &import.secret_ref)];
    at.exactly_one(&sources.map(|(key, source)| (key, source.is_some())));
    for (key, source) in sources {
        at.some(key, source.as_ref(), |at, source| _ = metadata::name_prefix(at.key("name"), &source.name));
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn names_may_repeat_but_not_be_missing() {
        accepts(&container("env: [{name: A}, {name: A}, {name: '1 odd:name'}]"));
        rejects(&container("env: [{value: a}]"), "api/env spec.containers[0].env[0].name");
    }

    #[test]
    fn a_value_pasted_into_the_name_is_not_repeated() {
        assert!(
            !rejects(&container("env: [{name: TOKEN=hunter2}]"), "api/env spec.containers[0].env[0].name")
                .contains("hunter2")
        );
    }

    #[test]
    fn a_source_excludes_a_value() {
        let pod = container("env: [{name: A, value: b, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]");
        rejects(&pod, "api/env spec.containers[0].env[0].valueFrom");
    }
}
