//! The Secrets, ConfigMaps, claims and ServiceAccounts that a pool names, against those that the repository makes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::likeness::{is_near, may_be_same};
use crate::check::pass::Contents;
use crate::check::pool::Pool;
use crate::manifest::kustomize::Variant;
use crate::manifest::provided::{Body, Provided};
use crate::manifest::providers::Site;
use crate::manifest::{ByPath, Located, Node, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::pod::Syntax;
use crate::model::text::{self, quote};

/// The keys that name an object, and those whose `name` does.
const NAMING_KEYS: [(&str, &str); 5] = [
    ("githubConfigSecret", "Secret"),
    ("credentialSecretRef", "Secret"),
    ("secretName", "Secret"),
    ("claimName", "PersistentVolumeClaim"),
    ("serviceAccountName", "ServiceAccount"),
];
const REFERENCE_KEYS: [(&str, &str); 7] = [
    ("secretKeyRef", "Secret"),
    ("secretRef", "Secret"),
    ("secret", "Secret"),
    ("imagePullSecrets", "Secret"),
    ("configMapKeyRef", "ConfigMap"),
    ("configMapRef", "ConfigMap"),
    ("configMap", "ConfigMap"),
];
/// The objects in a pool's own folders that are compared with a name which is not found.
const CANDIDATES: usize = 30;

struct Reference<'a> {
    kind: &'static str,
    name: &'a str,
    field: FieldPath,
    /// For an entry of a HelmRelease's `valuesFrom`: that release, and the key that it reads.
    for_values: Option<(&'a Variant, &'a str)>,
}

impl Reference<'_> {
    fn is_for_credentials(&self) -> bool {
        self.field.0.last() == Some(&Step::Key("githubConfigSecret".to_owned()))
    }
}

/// What is wrong with a reference, and the fix.
type Fault = (String, String);

struct Repository<'a> {
    contents: &'a Contents<'a>,
    by_folder: ByPath<&'a Provided>,
    /// The kinds and names that any pool refers to, and the same for the pools of each file.
    named: HashSet<(&'a str, &'a str)>,
    named_in: HashSet<(usize, &'a str, &'a str)>,
    pools_in: HashMap<&'a Path, usize>,
    /// The namespaces of the pools, and the objects of each kind in each namespace.
    namespaces: HashSet<&'a str>,
    by_namespace: HashMap<(&'a str, &'a str), Vec<&'a Provided>>,
    kustomized: HashSet<&'a Path>,
}

pub fn check<'p, 'a>(contents: &Contents<'_>, pools: &'p [Pool<'a>]) -> Vec<(&'p Pool<'a>, Located)> {
    let references: Vec<(&Pool<'_>, Reference<'_>)> =
        pools.iter().flat_map(|pool| references(contents, pool).into_iter().map(move |one| (pool, one))).collect();
    let of_releases = contents.overlays.variants.iter().flat_map(|variant| variant.root.list_at("spec.valuesFrom"));
    let mut repository = Repository {
        contents,
        by_folder: contents.providers.all.iter().map(|one| (one.file.folder(), one)).collect(),
        named: references
            .iter()
            .map(|(_, one)| (one.kind, one.name))
            .chain(of_releases.filter_map(|one| one.text("kind").zip(one.text("name"))))
            .collect(),
        named_in: references.iter().map(|(pool, one)| (pool.file.start, one.kind, one.name)).collect(),
        pools_in: HashMap::new(),
        namespaces: pools.iter().map(|pool| pool.namespace.as_str()).collect(),
        by_namespace: HashMap::new(),
        kustomized: contents.inventory.kustomizations.iter().map(|(file, _)| file.folder()).collect(),
    };
    for one in contents.providers.all.iter().filter(|one| !one.namespace.is_empty() && !is_example(&one.file.path)) {
        repository.by_namespace.entry((&one.kind, &one.namespace)).or_default().push(one);
    }
    for pool in pools {
        *repository.pools_in.entry(pool.file.folder()).or_default() += 1;
    }
    let created: HashSet<(&str, &str)> =
        pools.iter().flat_map(|pool| &pool.rendered.creates).map(|(kind, name)| (*kind, name.as_str())).collect();
    let findings = references.iter().filter(|(_, one)| !created.contains(&(one.kind, one.name))).filter_map(
        |(pool, reference)| {
            let (problem, fix) = repository.fault(reference, pool)?;
            let message = format!("{} {} {problem}", reference.kind, quote(reference.name));
            let finding = Finding::new(Rule::Reference, reference.field.clone(), message, fix);
            Some((
                *pool,
                match reference.for_values {
                    Some((release, _)) => Located::new(&release.root, finding),
                    None => pool.locate(finding),
                },
            ))
        },
    );
    findings.collect()
}

impl Repository<'_> {
    fn fault(&self, reference: &Reference<'_>, pool: &Pool<'_>) -> Option<Fault> {
        // Anything longer or stranger may be a credential, which must not be repeated.
        let is_word = reference.name.len() < 64 && Syntax::DataKey.accepts(reference.name);
        if reference.is_for_credentials() && !Syntax::DnsSubdomain.accepts(reference.name) {
            return is_word.then(|| {
                (
                    "cannot exist, since that is no valid name".to_owned(),
                    "name a Secret, in lowercase letters, digits and '-'".to_owned(),
                )
            });
        }
        let site = Site {
            namespace: reference.for_values.map_or(&pool.namespace, |(release, _)| release.namespace()),
            ..pool.site()
        };
        let Some(found) = self.contents.providers.find(reference.kind, reference.name, site) else {
            return self.near_miss(reference, pool, site);
        };
        let is_together = is_together(found, pool);
        if self.is_left_out(found, pool) {
            return Some((
                format!("is made by {}, which no kustomization lists", found.file.name),
                "add that file to resources".to_owned(),
            ));
        }
        if let Some((_, key)) = reference
            .for_values
            .filter(|(_, key)| is_together && !matches!(found.body, Body::Unknown) && !found.has_key(key))
        {
            return Some((
                format!("has no key {} in {}, so Flux cannot read the values", quote(key), found.file.name),
                "correct valuesKey, or add the key".to_owned(),
            ));
        }
        // A pool that was copied with its account may still name the original's.
        let is_own = |one: &&&Provided| {
            one.file.start == pool.file.start && one.kind == reference.kind && is_near(&one.name, reference.name)
        };
        let own = self.by_folder.at(pool.file.folder()).iter().take(CANDIDATES).find(is_own);
        let own = own.filter(|one| {
            !is_together && !self.named_in.contains(&(pool.file.start, reference.kind, one.name.as_str()))
        })?;
        Some((
            format!("belongs to {}, and nothing uses the one in this file", found.file.name),
            text::did_you_mean(&own.name),
        ))
    }

    /// A plain Secret may be a form to fill in and apply by hand, and so may anything beside a pool that no overlay builds.
    fn is_left_out(&self, found: &Provided, pool: &Pool<'_>) -> bool {
        let is_by_hand =
            matches!(&found.body, Body::Object(root) if found.kind == "Secret" && root.get("sops").is_none());
        let is_beside = found.file.folder() == pool.file.folder() && self.kustomized.contains(found.file.folder());
        pool.build.is_some() && found.build.is_none() && is_beside && !is_by_hand && !is_example(&found.file.path)
    }

    fn near_miss(&self, reference: &Reference<'_>, pool: &Pool<'_>, site: Site<'_>) -> Option<Fault> {
        let folder = pool.file.folder();
        let nearby =
            folder.ancestors().take(2).flat_map(|above| self.by_folder.within(above).take(CANDIDATES)).copied();
        let nearby: Vec<&Provided> =
            nearby.filter(|one| one.kind == reference.kind && !is_example(&one.file.path)).collect();
        let is_alone = self.pools_in.get(folder) == Some(&1);
        // Something else may use it where it is, while this pool's is made elsewhere.
        let is_for_pool = |one: &Provided| {
            (is_alone && one.file.path.starts_with(folder))
                || (holds_credentials(one) && !self.namespaces.contains(one.namespace.as_str()))
        };
        if let Some(elsewhere) = nearby.iter().find(|one| one.name == reference.name && is_for_pool(one)) {
            let problem = format!(
                "is made in the namespace {}, and is needed in {}",
                quote(&elsewhere.namespace),
                quote(site.namespace)
            );
            return Some((problem, "make it in that namespace".to_owned()));
        }
        // A name that is yet to be filled in may be this very one.
        if nearby.iter().any(|one| placeholder::is_in(&one.name)) {
            return None;
        }
        let is_meant = |one: &&&Provided| {
            let has_credentials = reference.is_for_credentials() && is_together(one, pool) && holds_credentials(one);
            let is_own_account = one.kind == "ServiceAccount"
                && is_alone
                && one.file.folder() == folder
                && pool.build.is_some()
                && one.build == pool.build;
            one.maker.as_deref() == Some(reference.name)
                || is_near(reference.name, &one.name)
                || has_credentials
                || is_own_account
        };
        let is_free = |one: &&&Provided| {
            may_be_same(&one.namespace, site.namespace) && !self.named.contains(&(reference.kind, one.name.as_str()))
        };
        // Far from the pool, only a slip or the name of what makes it counts.
        let in_namespace =
            self.by_namespace.get(&(reference.kind, site.namespace)).into_iter().flatten().take(CANDIDATES);
        let is_slip = |one: &&&Provided| {
            one.maker.as_deref() == Some(reference.name)
                || (text::closest(reference.name, [one.name.as_str()], 2).is_some()
                    && is_near(reference.name, &one.name))
        };
        let meant =
            nearby.iter().filter(is_free).find(is_meant).or_else(|| in_namespace.filter(is_free).find(is_slip))?;
        Some((
            format!("is not made here, and no pool uses the one that {} makes", meant.file.name),
            text::did_you_mean(&meant.name),
        ))
    }
}

fn holds_credentials(secret: &Provided) -> bool {
    secret.has_key("github_token") || secret.has_key("github_app_id")
}

fn is_together(provided: &Provided, pool: &Pool<'_>) -> bool {
    provided.file.folder() == pool.file.folder() || (provided.build.is_some() && provided.build == pool.build)
}

fn is_example(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["example", "sample", "template", ".tpl"].iter().any(|word| name.contains(word))
}

fn references<'a>(contents: &'a Contents<'_>, pool: &'a Pool<'_>) -> Vec<Reference<'a>> {
    let (mut found, spec) = (Vec::new(), &pool.object()["spec"]);
    gather(spec, "", &mut FieldPath::parse("spec"), &mut found);
    // With a vault, the scale set's own settings name its entries and not Secrets.
    if spec.get("vaultConfig").is_some() {
        found.retain(|one| one.kind != "Secret" || one.field.0[1] == Step::Key("template".to_owned()));
    }
    if let Some(release) = pool.variant.map(|position| &contents.overlays.variants[position]) {
        let entries = release.root.list_at("spec.valuesFrom").iter().enumerate();
        for (index, entry) in entries.filter(|(_, entry)| !entry.get("optional").is_some_and(Node::is_true)) {
            let kind = if entry.text("kind") == Some("Secret") { "Secret" } else { "ConfigMap" };
            let key = Some(entry.text("valuesKey").unwrap_or("values.yaml")).filter(|key| !placeholder::is_in(key));
            let field = FieldPath::parse("spec.valuesFrom").index(index).key("name");
            found.extend(entry.text("name").zip(key).map(|(name, key)| Reference {
                kind,
                name,
                field,
                for_values: Some((release, key)),
            }));
        }
    }
    found.retain(|one| {
        !one.name.is_empty() && one.name != "default" && !placeholder::is_in(one.name) && !one.name.contains("$(")
    });
    found
}

/// `above` is the last key on the way to `value`.
fn gather<'a>(value: &'a Value, above: &str, field: &mut FieldPath, found: &mut Vec<Reference<'a>>) {
    let kind =
        |table: &[(&str, &'static str)], key: &str| table.iter().find(|(own, _)| *own == key).map(|(_, kind)| *kind);
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        field.0.push(Step::Index(index));
        gather(item, above, field, found);
        field.0.pop();
    }
    // The listener runs in the controller's namespace.
    for (key, inner) in value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "listenerTemplate" && *key != "csi" && value["optional"] != true)
    {
        field.0.push(Step::Key(key.clone()));
        match (inner.as_str(), if key == "name" { kind(&REFERENCE_KEYS, above) } else { kind(&NAMING_KEYS, key) }) {
            (Some(name), Some(kind)) => found.push(Reference { kind, name, field: field.clone(), for_values: None }),
            _ => gather(inner, key, field, found),
        }
        field.0.pop();
    }
}
