//! The ConfigMaps, Secrets, claims and storage classes that a pod cannot start without.

use super::{At, each_container};
use crate::model::catalog::Rule;
use crate::model::kind::Kind;
use crate::model::lookup::{self, Lookups, Presence};
use crate::model::pod::{Files, PodSpec, Reference};
use crate::model::text::quote;

/// `at` is the pod's `spec`. Optional references are not looked up.
pub fn check(at: At<'_>, spec: &PodSpec, lookups: &Lookups<'_>) {
    let required = |reference: &&Reference| !reference.optional;
    each_container(at, spec, |at, container| {
        at.each("env", &container.env, |at, variable| {
            let (at, Some(source)) = (at.key("valueFrom"), &variable.value_from) else { return };
            for (kind, key, used) in [
                (Kind::ConfigMap, "configMapKeyRef", &source.config_map_key_ref),
                (Kind::Secret, "secretKeyRef", &source.secret_key_ref),
            ] {
                at.some(key, used.as_ref().filter(required), |at, used| {
                    if let Some(found) = find(at.key("name"), kind, &used.name, lookups) {
                        found.needs_key(at.key("key"), &used.key);
                    }
                });
            }
        });
        at.each("envFrom", &container.env_from, |at, import| {
            for (kind, key, used) in [
                (Kind::ConfigMap, "configMapRef", &import.config_map_ref),
                (Kind::Secret, "secretRef", &import.secret_ref),
            ] {
                at.some(key, used.as_ref().filter(required), |at, used| {
                    find(at.key("name"), kind, &used.name, lookups);
                });
            }
        });
    });
    at.each("imagePullSecrets", &spec.image_pull_secrets, |at, secret| {
        find(at.key("name"), Kind::Secret, &secret.name, lookups);
    });
    at.each("volumes", &spec.volumes, |at, volume| {
        at.some("persistentVolumeClaim", volume.persistent_volume_claim.as_ref(), |at, claim| {
            find(at.key("claimName"), Kind::PersistentVolumeClaim, &claim.claim_name, lookups);
        });
        at.some("ephemeral", volume.own_claim(), |at, claim| {
            let at = at.key("volumeClaimTemplate");
            find(at.key("spec").key("storageClassName"), Kind::StorageClass, &claim.storage_class_name, lookups);
        });
        mounted(at, volume.config_map.as_deref(), volume.secret.as_deref(), lookups);
        at.some("projected", volume.projected.as_ref(), |at, projected| {
            at.each("sources", &projected.sources, |at, source| {
                mounted(at, source.config_map.as_ref(), source.secret.as_ref(), lookups);
            });
        });
    });
}

fn mounted(at: At<'_>, config_map: Option<&Files>, secret: Option<&Files>, lookups: &Lookups<'_>) {
    for (kind, key, files) in [(Kind::ConfigMap, "configMap", config_map), (Kind::Secret, "secret", secret)] {
        at.some(key, files.filter(|files| !files.optional), |at, files| {
            let (key, name) =
                if files.secret_name.is_empty() { ("name", &files.name) } else { ("secretName", &files.secret_name) };
            if let Some(found) = find(at.key(key), kind, name, lookups) {
                at.each("items", &files.items, |at, item| found.needs_key(at.key("key"), &item.key));
            }
        });
    }
}

struct Existing<'a> {
    kind: Kind,
    name: &'a str,
    object: &'a serde_json::Value,
}

/// Reports an object that does not exist, and returns one that does.
fn find<'a>(at: At<'_>, kind: Kind, name: &'a str, lookups: &Lookups<'a>) -> Option<Existing<'a>> {
    match lookups.named(kind, name) {
        Presence::Present(object) => return Some(Existing { kind, name, object }),
        Presence::Absent => {
            let missing = lookup::missing(kind, name, at.path());
            at.rule(missing.rule).report(missing.message, missing.fix);
        }
        Presence::Unknown => {}
    }
    None
}

impl Existing<'_> {
    fn needs_key(&self, at: At<'_>, key: &str) {
        if !lookup::has_key(self.object, key) {
            let problem = format!("{} {} has no key {}", self.kind.name(), quote(self.name), quote(key));
            at.rule(Rule::of_missing(self.kind)).report_slip(
                problem,
                at.nearest(key, lookup::keys(self.object)),
                "add it",
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::lookup::{Found, Lookup};
    use crate::model::pod::{self, Pod};
    use crate::rules::Sink;
    use crate::rules::testing::*;

    #[test]
    fn optional_references_are_skipped_and_keys_are_compared() {
        let pod = container(
            "env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: tokn}}}], envFrom: [{secretRef: {name: b, optional: true}}]",
        );
        let pod: Pod = pod::parse(&pod).unwrap();
        let run = |lookups: &Lookups<'_>| Sink::collect(|at| check(at.key("spec"), &pod.spec, lookups));
        let secret = Lookup::Named(Kind::Secret, "a".to_owned());
        assert_eq!(Lookups::asked_by(|lookups| assert_eq!(run(lookups), [])), std::slice::from_ref(&secret));
        let given = |objects: &[Value]| {
            run(&Lookups::new(&Found { objects: [(secret.clone(), objects.to_vec())].into(), ..Found::default() }))
        };
        assert_eq!(places(&given(&[])), ["cluster/secret spec.containers[0].env[0].valueFrom.secretKeyRef.name"]);
        assert_eq!(given(&[json!({"data": {"token": null}})])[0].fix, "did you mean \"token\"?");
        assert_eq!(given(&[json!({"data": {"tokn": null}})]), []);
    }
}
