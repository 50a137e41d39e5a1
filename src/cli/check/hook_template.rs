//! A runner's hook template, where its ConfigMap is among the inputs: its findings go on its own lines.

use serde_json::Value;

use super::pass::Pass;
use super::report::Identity;
use super::validate::{self, Subject};
use crate::manifest::{Located, Node, fields, placeholder};
use crate::model::finding::Finding;
use crate::model::lookup::{Found, Lookup, Lookups};
use crate::model::pod::{self, Pod};
use crate::rules::{Sink, runner};

impl Pass<'_> {
    /// Moves the findings in the hook template from `found` to the report, and adds the fields that a pod does not have.
    pub fn hook_template(&mut self, found: &mut Vec<Finding>, subject: &Subject<'_>) {
        let Some((config_map, root)) = self.hook_template_of(subject) else { return };
        let json = root.to_value();
        let inside = found.extract_if(.., |finding| finding.embedded.is_some()).filter_map(|mut finding| {
            finding.field = finding.embedded.take()?.field;
            let is_open = validate::is_open(&finding.field, &json, placeholder::has_variable);
            (!is_open).then(|| Located::new(&root, finding))
        });
        let unknown =
            fields::unknown_in_pod(&root).into_iter().map(|(finding, span)| Located::at(&root, finding, span));
        let unknown = self.validator.by_config(unknown.collect(), &validate::ignored(subject.kind, subject.json));
        let findings = self.validator.in_mode(inside.chain(unknown).collect());
        self.report.add(&self.inventory.files, &config_map, findings, true);
    }

    fn hook_template_of(&mut self, subject: &Subject<'_>) -> Option<(Identity, Node)> {
        let inventory = self.inventory;
        let config_map = |name: &str| inventory.find("ConfigMap", name, subject.namespace, &subject.file.path);
        if !inventory.has_config_maps() {
            return None;
        }
        let (pod, ..) = validate::pods(subject, &self.validator.config).into_iter().next()?;
        let pod: Pod = pod::parse(&pod).ok()?;
        let named = |lookups: &Lookups<'_>| {
            runner::hook_file(Sink::default().root(), &pod, lookups).map(|file| (file.config_map, file.key))
        };
        let answer = |lookup: Lookup| -> Option<(Lookup, Vec<Value>)> {
            let Lookup::Content(name) = &lookup else { return None };
            let object = lookup.trim(&inventory.to_value(config_map(name)?)?);
            Some((lookup, vec![object]))
        };
        let objects = Lookups::asked_by(|lookups| _ = named(lookups)).into_iter().filter_map(answer).collect();
        let (name, key) = named(&Lookups::new(&Found { namespace: subject.namespace.to_owned(), objects }))?;
        let found = config_map(&name)?;
        let (parsed, offset) = inventory.parse_entry(found, &key)?;
        self.hook_files.insert(offset);
        Some((Identity::new("ConfigMap", &found.namespace, &name), parsed.documents.into_iter().next()?.ok()?))
    }
}
