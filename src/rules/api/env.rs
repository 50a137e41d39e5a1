//! `env` and `envFrom`.

use super::{downward, metadata};
use crate::model::catalog::Rule;
use crate::model::pod::{EnvFrom, EnvVar, PodSpec, Syntax};
use crate::rules::{At, each_container};

pub fn check(at: At<'_>, spec: &PodSpec) {
    each_container(at.rule(Rule::Env), spec, |at, container| {
        at.each("env", &container.env, variable);
        at.each("envFrom", &container.env_from, import);
    });
}

fn variable(at: At<'_>, variable: &EnvVar) {
    match variable.name.split_once('=') {
        // What follows the sign is a value, and must stay out of messages.
        Some(_) => at.key("name").report("holds '='", "put the name in name and the value in value"),
        None => _ = at.key("name").syntax(&variable.name, Syntax::EnvName),
    }
    at.some("valueFrom", variable.value_from.as_deref(), |at, source| {
        at.exactly_one(&[
            ("fieldRef", source.field_ref.is_some()),
            ("resourceFieldRef", source.resource_field_ref.is_some()),
            ("configMapKeyRef", source.config_map_key_ref.is_some()),
            ("secretKeyRef", source.secret_key_ref.is_some()),
        ]);
        if variable.value.is_set {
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

fn import(at: At<'_>, import: &EnvFrom) {
    at.key("prefix").optional(&import.prefix, Syntax::EnvName);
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
