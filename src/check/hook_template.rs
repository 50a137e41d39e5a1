//! A runner's hook template, where its ConfigMap is among the inputs: its findings go on its own lines.

use serde_json::Value;

use super::pass::Pass;
use super::report::Identity;
use super::validate::{self, Subject};
use crate::manifest::inventory::Item;
use crate::manifest::providers::Site;
use crate::manifest::{Located, Node, fields, placeholder};
use crate::model::finding::Finding;
use crate::model::lookup::{Found, Lookup, Lookups};
use crate::model::pod::{self, Pod};
use crate::rules::{Sink, runner};
use crate::systems::chart::{self, Install, Rendered, Version};

impl Pass<'_> {
    /// Moves the findings in the hook template from `found` to the report, and adds the fields that a pod does not have.
    pub fn hook_template(&mut self, found: &mut Vec<Finding>, subject: &Subject<'_>) {
        let Some((config_map, root)) = self.hook_template_of(subject) else { return };
        let json = root.to_value();
        let inside = found.extract_if(.., |finding| finding.embedded.is_some()).filter_map(|mut finding| {
            finding.field = finding.embedded.take()?.field;
            let is_open = validate::is_open(&finding.field, &json, is_placeholder);
            (!is_open).then(|| Located::new(&root, finding))
        });
        let unknown =
            fields::unknown_in_pod(&root).into_iter().map(|(finding, span)| Located::at(&root, finding, span));
        let unknown = self.settings.by_config(unknown.collect(), &validate::ignored(subject.kind, subject.json));
        self.add(&config_map, inside.chain(unknown).collect(), true);
    }

    /// Checks the item's hook templates that no pool among the inputs leads to, and says whether it holds any at all.
    pub fn holds_hook_template(&mut self, item: &Item) -> bool {
        let Some(name) = item.object.metadata("name").filter(|_| item.object.kind == "ConfigMap") else { return false };
        let entries = item.object.root.get("data").map(Node::entries).unwrap_or_default();
        for entry in entries {
            if !self.hook_files.contains(&entry.value.span.start) && self.is_hook_template(&entry.value) {
                self.lone_hook_template(item, name, &entry.key);
            }
        }
        entries.iter().any(|entry| self.hook_files.contains(&entry.value.span.start))
    }

    fn is_hook_template(&self, string: &Node) -> bool {
        let extends_job = |root: &Node| {
            root.list_at("spec.containers").iter().filter_map(|one| one.text("name")).any(chart::is_job_container)
        };
        string.as_str().is_some_and(|text| text.contains("containers"))
            && self.contents.inventory.files.parse_string(string).documents.iter().flatten().any(extends_job)
    }

    /// A workflow pod takes nothing from its runner's template, so any pool can stand in for the real one.
    fn lone_hook_template(&mut self, item: &Item, name: &str, key: &str) {
        let namespace = self.settings.namespace(item.object.metadata("namespace"));
        let install = Install { version: Version::default(), name: None, namespace: &namespace, kube_minor: None };
        let pool = chart::render(&chart::with_hook_template(name, key), &install).object;
        let (kind, identity) = (Rendered::KIND, &Identity::new("ConfigMap", &namespace, name));
        let site = Site { path: &item.file.path, namespace: &namespace, build: None };
        let subject = Subject { kind, json: &pool, site, file: &item.file, identity, creates: &[] };
        if let Some(mut found) = self.built_in_findings(&subject) {
            self.hook_template(&mut found, &subject);
        }
    }

    fn hook_template_of(&mut self, subject: &Subject<'_>) -> Option<(Identity, Node)> {
        let (files, providers) = (&self.contents.inventory.files, self.contents.providers);
        let config_map = |name: &str| providers.find("ConfigMap", name, subject.site);
        if !providers.has_config_maps {
            return None;
        }
        let (pod, ..) = validate::pods(subject, &self.settings.config).into_iter().next()?;
        let pod: Pod = pod::parse(&pod).ok()?;
        let named = |lookups: &Lookups<'_>| {
            runner::hook_file(Sink::default().root(), &pod, lookups).map(|file| (file.config_map, file.key))
        };
        let answer = |lookup: Lookup| -> Option<(Lookup, Vec<Value>)> {
            let Lookup::Content(name) = &lookup else { return None };
            let object = lookup.trim(&config_map(name)?.to_value(files)?);
            Some((lookup, vec![object]))
        };
        let objects = Lookups::asked_by(|lookups| _ = named(lookups)).into_iter().filter_map(answer).collect();
        let (name, key) = named(&Lookups::new(&Found { namespace: subject.site.namespace.to_owned(), objects }))?;
        let found = config_map(&name)?;
        let (parsed, offset) = found.parse_entry(files, &key)?;
        self.hook_files.insert(offset);
        Some((Identity::new("ConfigMap", &found.namespace, &name), parsed.documents.into_iter().next()?.ok()?))
    }
}

/// Here a bare `$NAME` is a container's name, and may well be a slip for `$job`.
fn is_placeholder(text: &str) -> bool {
    placeholder::has_variable(text) || (!text.starts_with('$') && placeholder::is_in(text))
}
