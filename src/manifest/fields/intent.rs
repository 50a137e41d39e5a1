//! What the writer of an unknown field most likely meant.

use super::schema::{Fields, Shape};
use crate::manifest::Node;
use crate::model::field::{FieldPath, Step};
use crate::model::text;
use crate::yaml::node::Entry;

/// A map on the way from the object's top to a value.
pub struct Level<'a> {
    pub node: &'a Node,
    pub fields: &'static Fields,
    /// The length of its path.
    pub depth: usize,
}

/// Words from Docker, Compose and ARC's own kinds, with Kubernetes' word for each.
const SYNONYMS: &[(&str, &str)] = &[
    ("cmd", "command"),
    ("entrypoint", "command"),
    ("arguments", "args"),
    ("environment", "env"),
    ("mounts", "volumeMounts"),
    ("path", "mountPath"),
    ("port", "containerPort"),
    ("pullPolicy", "imagePullPolicy"),
    ("workDir", "workingDir"),
    ("workingDir", "workDir"),
    ("resources", "computeResources"),
    ("serviceAccount", "serviceAccountName"),
    ("name", "secretName"),
    ("name", "claimName"),
    ("secretName", "name"),
    ("sidecars", "sidecarContainers"),
    ("minReplicas", "minRunners"),
    ("maxReplicas", "maxRunners"),
    ("runnerLabels", "scaleSetLabels"),
    ("runnerScaleSetLabels", "scaleSetLabels"),
    ("name", "runnerScaleSetName"),
    ("fullnameOverride", "runnerScaleSetName"),
    ("namespace", "namespaceOverride"),
    ("azure_key_vault", "azureKeyVault"),
];

/// The fix for `entry`, an unknown key of the last of `levels`. Those are the maps around it, outermost first.
/// Also gives the right key, where the written one is a slip for no other.
pub fn fix(levels: &[Level<'_>], path: &FieldPath, entry: &Entry, is_values: bool) -> (String, Option<String>) {
    let Some(here) = levels.last() else { return Default::default() };
    let key = entry.key.as_str();
    let names = || here.fields.keys().map(String::as_str);
    if let Some(name) = text::closest(key, names(), 1).filter(|name| get(here.node, name).is_none()) {
        let is_only_one = text::closest(key, names().filter(|other| *other != name), 1).is_none();
        let has_twin = here
            .node
            .entries()
            .iter()
            .take(100)
            .any(|other| other.key != key && text::closest(&other.key, [name], 1).is_some());
        let is_certain = is_only_one && !has_twin && here.fields[name].admits(&entry.value);
        return (text::did_you_mean(name), is_certain.then(|| name.to_owned()));
    }
    let synonym = SYNONYMS.iter().find(|(other, own)| *other == key && here.fields.contains_key(*own));
    let home = home_in_values(key).filter(|_| is_values && levels.len() == 1);
    let fix = if let Some(name) = synonym.map(|(_, own)| *own).filter(|own| get(here.node, own).is_none()) {
        text::did_you_mean(name)
    } else if let Some(home) = home {
        format!("it belongs in {home}; move it there")
    } else if let Some(fix) = misplaced(levels, path, entry) {
        fix
    } else if key.split_once(':').is_some_and(|(name, _)| here.fields.contains_key(name)) {
        "put a space after the colon".to_owned()
    } else {
        text::nearest(key, names())
            .map_or_else(|| "remove it, or check its spelling and place".to_owned(), text::did_you_mean)
    };
    (fix, None)
}

/// Where the chart takes a field of the runner's pod. Most other charts take these at the top level.
pub fn home_in_values(key: &str) -> Option<&'static str> {
    let is_in = |name: &str| Shape::named(name).fields().is_some_and(|fields| fields.contains_key(key));
    match key {
        "spec" => Some("template"),
        "podLabels" => Some("template.metadata.labels"),
        "podAnnotations" => Some("template.metadata.annotations"),
        _ if key != "resources" && is_in("PodSpec") => Some("template.spec"),
        _ if key != "name" && is_in("Container") => Some("the \"runner\" entry of template.spec.containers"),
        _ => None,
    }
}

/// The nearest map, by steps out and then in, that has such a field.
fn misplaced(levels: &[Level<'_>], path: &FieldPath, entry: &Entry) -> Option<String> {
    const MOVES: [(usize, usize); 9] = [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (1, 2), (2, 1), (0, 3)];
    MOVES.into_iter().find_map(|(out, inward)| {
        let level = levels.iter().rev().nth(out)?;
        // Far from where it stands, only a place that the object already has is a likely one.
        let below = search(level.fields, Some(level.node), entry, inward, out + inward > 1)?;
        let home = FieldPath(path.0[..level.depth].to_vec()).join(&below);
        Some(match (home.0.is_empty(), out, inward) {
            (true, ..) => "it belongs at the top level; indent it less".to_owned(),
            (_, _, 0) => format!("it belongs in {home}; indent it less"),
            _ => format!("it belongs in {home}; move it there"),
        })
    })
}

/// The steps to a map that lies `depth` maps below `node` and takes `entry`.
fn search(fields: &Fields, node: Option<&Node>, entry: &Entry, depth: usize, must_exist: bool) -> Option<Vec<Step>> {
    if depth == 0 {
        let fits = fields.get(&entry.key).is_some_and(|shape| *shape != Shape::Any && shape.admits(&entry.value));
        // A second `name` or `image` is not what that map lacks.
        let is_taken = node.and_then(|node| get(node, &entry.key)).is_some_and(|value| !value.is_null());
        return (fits && !is_taken).then(Vec::new);
    }
    let mut children: Vec<_> =
        fields.iter().map(|(key, shape)| (key, shape, node.and_then(|node| get(node, key)))).collect();
    // What is written just above the entry comes first, and what is not written at all comes last.
    children.sort_by_key(|(_, _, child)| {
        child.map_or((true, 0), |child| (false, entry.key_span.start.wrapping_sub(child.span.start)))
    });
    children.into_iter().find_map(|(key, shape, child)| {
        let mut steps = vec![Step::Key(key.clone())];
        let child = if let Shape::List(_) = shape {
            let items = child?.items();
            let above = items.partition_point(|item| item.span.start < entry.key_span.start).saturating_sub(1);
            steps.push(Step::Index(above));
            Some(items.get(above)?)
        } else {
            child
        };
        if must_exist && child.is_none() {
            return None;
        }
        steps.extend(search(shape.fields()?, child, entry, depth - 1, false)?);
        Some(steps)
    })
}

/// No type has as many fields as this looks at, and a huge map must not slow every guess.
fn get<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.entries().iter().take(100).find(|entry| entry.key == key).map(|entry| &entry.value)
}
