//! Argo CD's ApplicationSet. Its list generators are plain data, and are run. The others ask Git, a cluster or a service.

use std::collections::HashMap;

use super::argo;
use super::finder::Finder;
use super::found::{Extent, Installer};
use super::layers::Layers;
use crate::manifest::Node;

/// The Applications that one matrix may make.
const MAX_APPLICATIONS: usize = 10_000;

/// The parameters of one Application, by their dotted names, and the offset that stands for it.
type Parameters<'a> = (HashMap<String, &'a Node>, usize);

pub fn expand(finder: &mut Finder<'_>, root: &Node, installer: &Installer, mut layers: Layers<'_>) {
    let Some(template) = root.at("spec.template") else { return };
    if root.at("spec.templatePatch").is_some() {
        layers.cannot_read(Extent::Layer, "its templatePatch is not applied".to_owned());
    }
    let generators = root.list_at("spec.generators");
    let generated: Vec<_> = generators.iter().map(generate).collect();
    for (parameters, origin) in generated.iter().flatten().flatten() {
        let application = template.with_scalars(&|scalar| filled(scalar, parameters));
        let mut layers = layers.clone();
        if application.get("spec").is_some_and(|spec| spec.to_value().to_string().contains("{{")) {
            layers.cannot_read(Extent::Presumed, "its template has expressions, which are not worked out".to_owned());
        }
        let name = application.text_at("metadata.name").filter(|name| !name.contains("{{")).unwrap_or(&installer.name);
        argo::application(
            finder,
            &application,
            &Installer { name: name.to_owned(), origin: *origin, ..installer.clone() },
            &layers,
        );
    }
    if generators.is_empty() || generated.iter().any(Option::is_none) {
        layers
            .cannot_read(Extent::Presumed, "only list generators are run, so its parameters are not known".to_owned());
        argo::application(finder, template, installer, &layers);
    }
}

/// `None` if the generator is not plain data.
fn generate(generator: &Node) -> Option<Vec<Parameters<'_>>> {
    let [only] = generator.entries() else { return None };
    if only.value.entries().len() != 1 {
        return None;
    }
    match (only.key.as_str(), only.value.list_at("generators")) {
        ("list", _) => Some(
            only.value
                .get("elements")?
                .items()
                .iter()
                .map(|element| (flattened(element), element.span.start))
                .collect(),
        ),
        ("matrix", [first, second]) => {
            let (first, second) = (generate(first)?, generate(second)?);
            if first.len() * second.len() > MAX_APPLICATIONS {
                return None;
            }
            // The second list is most often one of clusters, whose Applications are alternatives to each other.
            let pairs = first.iter().flat_map(|(one, origin)| {
                second.iter().map(move |(other, _)| (other.clone().into_iter().chain(one.clone()).collect(), *origin))
            });
            Some(pairs.collect())
        }
        _ => None,
    }
}

fn flattened(element: &Node) -> HashMap<String, &Node> {
    let mut parameters = HashMap::new();
    for entry in element.entries() {
        parameters
            .extend(flattened(&entry.value).into_iter().map(|(key, value)| (format!("{}.{key}", entry.key), value)));
        parameters.insert(entry.key.clone(), &entry.value);
    }
    parameters
}

/// A string with `{{name}}` and `{{ .name }}` filled in. One that is a single parameter takes that parameter's place.
fn filled(scalar: &Node, parameters: &HashMap<String, &Node>) -> Node {
    let Some(written) = scalar.as_str().filter(|text| text.contains("{{")) else { return scalar.clone() };
    let (mut text, mut rest, mut span) = (String::new(), written, &scalar.span);
    while let Some((before, (name, after))) =
        rest.split_once("{{").and_then(|(before, open)| Some((before, open.split_once("}}")?)))
    {
        text.push_str(before);
        let parameter = parameters.get(name.trim().trim_start_matches('.'));
        let as_text =
            |value: &Node| value.scalar_text().or_else(|| value.to_value().as_bool().map(|value| value.to_string()));
        match parameter.and_then(|value| Some((value, as_text(value)?))) {
            Some((value, filling)) => {
                if name.len() + 4 == written.len() {
                    span = &value.span;
                }
                text.push_str(&filling);
            }
            None => text.extend(["{{", name, "}}"]),
        }
        rest = after;
    }
    // A parameter may serve in several places, so it is no more to be edited than an anchor.
    Node { has_anchor: true, ..Node::scalar(span, (text + rest).into()) }
}
