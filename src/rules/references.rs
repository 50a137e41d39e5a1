//! The ConfigMaps, Secrets and claims that a pod cannot start without.

use super::{At, Sink, each_container};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::pod::{Files, PodSpec, Syntax};
use crate::model::text::{self, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Needed {
    ConfigMap,
    Secret,
    Claim,
}

/// One use of another object in the pod's namespace.
#[derive(Debug)]
pub struct Need {
    pub kind: Needed,
    pub name: String,
    field: FieldPath,
    /// The keys that it must have, and where each is named.
    keys: Vec<(String, FieldPath)>,
}

impl Need {
    /// The findings, given the keys that the object has, or `None` if it does not exist.
    pub fn judge(&self, present: Option<&[String]>) -> Vec<Finding> {
        let (rule, kind) = match self.kind {
            Needed::ConfigMap => (Rule::MissingConfigMap, "ConfigMap"),
            Needed::Secret => (Rule::MissingSecret, "Secret"),
            Needed::Claim => (Rule::MissingClaim, "PersistentVolumeClaim"),
        };
        let object = format!("{kind} {}", quote(&self.name));
        let Some(present) = present else {
            return vec![Finding::new(
                rule,
                self.field.clone(),
                format!("{object} does not exist"),
                "create it in this namespace",
            )];
        };
        let missing = self.keys.iter().filter(|(key, _)| !present.contains(key));
        missing
            .map(|(key, field)| {
                let guess = text::nearest(key, present.iter().map(String::as_str));
                Finding::new(
                    rule,
                    field.clone(),
                    format!("{object} has no key {}", quote(key)),
                    guess.map_or("add it".to_owned(), text::did_you_mean),
                )
            })
            .collect()
    }
}

/// The first references that are not optional. The bounds keep one review from causing many calls.
pub fn needs(spec: &PodSpec) -> Vec<Need> {
    const MOST: usize = 200;
    let sink = Sink::default();
    let root = sink.root();
    let at = root.key("spec");
    let mut needs = Vec::new();
    let mut need = |kind: Needed, at: At<'_>, name: &str, keys: Vec<(String, FieldPath)>| {
        if needs.len() < MOST && Syntax::DnsSubdomain.accepts(name) {
            needs.push(Need { kind, name: name.to_owned(), field: at.path(), keys });
        }
    };
    each_container(at, spec, |at, container| {
        at.each("env", &container.env, |at, variable| {
            let (at, Some(source)) = (at.key("valueFrom"), &variable.value_from) else { return };
            for (kind, key, used) in [
                (Needed::ConfigMap, "configMapKeyRef", &source.config_map_key_ref),
                (Needed::Secret, "secretKeyRef", &source.secret_key_ref),
            ] {
                at.some(key, used.as_ref().filter(|used| !used.optional), |at, used| {
                    need(kind, at.key("name"), &used.name, vec![(used.key.to_string(), at.key("key").path())]);
                });
            }
        });
        at.each("envFrom", &container.env_from, |at, import| {
            for (kind, key, used) in [
                (Needed::ConfigMap, "configMapRef", &import.config_map_ref),
                (Needed::Secret, "secretRef", &import.secret_ref),
            ] {
                at.some(key, used.as_ref().filter(|used| !used.optional), |at, used| {
                    need(kind, at.key("name"), &used.name, Vec::new());
                });
            }
        });
    });
    at.each("imagePullSecrets", &spec.image_pull_secrets, |at, secret| {
        need(Needed::Secret, at.key("name"), &secret.name, Vec::new());
    });
    at.each("volumes", &spec.volumes, |at, volume| {
        at.some("persistentVolumeClaim", volume.persistent_volume_claim.as_ref(), |at, claim| {
            need(Needed::Claim, at.key("claimName"), &claim.claim_name, Vec::new());
        });
        let mut mounted = |at: At<'_>, config_map: Option<&Files>, secret: Option<&Files>| {
            for (kind, key, files) in [(Needed::ConfigMap, "configMap", config_map), (Needed::Secret, "secret", secret)]
            {
                at.some(key, files.filter(|files| !files.optional), |at, files| {
                    let mut keys = Vec::new();
                    at.each("items", &files.items[..files.items.len().min(MOST)], |at, item| {
                        keys.push((item.key.to_string(), at.key("key").path()));
                    });
                    let (key, name) = if files.secret_name.is_empty() {
                        ("name", &files.name)
                    } else {
                        ("secretName", &files.secret_name)
                    };
                    need(kind, at.key(key), name, keys);
                });
            }
        };
        mounted(at, volume.config_map.as_deref(), volume.secret.as_deref());
        at.some("projected", volume.projected.as_ref(), |at, projected| {
            at.each("sources", &projected.sources, |at, source| {
                mounted(at, source.config_map.as_ref(), source.secret.as_ref());
            });
        });
    });
    needs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::pod::{self, Pod};
    use crate::rules::testing::*;

    #[test]
    fn optional_references_are_skipped_and_keys_are_compared() {
        let pod = container(
            "env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: tokn}}}], envFrom: [{secretRef: {name: b, optional: true}}]",
        );
        let needs = needs(&pod::parse::<Pod>(&pod).unwrap().spec);
        assert_eq!(needs.len(), 1);
        assert_eq!(
            places(&needs[0].judge(None)),
            ["cluster/secret spec.containers[0].env[0].valueFrom.secretKeyRef.name"]
        );
        assert_eq!(needs[0].judge(Some(&["token".to_owned()]))[0].fix, "did you mean \"token\"?");
        assert_eq!(needs[0].judge(Some(&["tokn".to_owned()])), []);
    }
}
