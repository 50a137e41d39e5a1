//! One Kubernetes object to its findings.

use std::rc::Rc;

use serde_json::Value;

use super::pass::Pass;
use super::pool::Pool;
use super::report::Identity;
use super::select::{self, Selection, select};
use super::validate::{self, Subject};
use crate::admission::{Review, ValidationRequest};
use crate::manifest::files::{File, Provenance};
use crate::manifest::kustomize::{Doubt, Variant};
use crate::manifest::providers::Site;
use crate::manifest::{Fault, Located, Node, Object, fields, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::{FieldPath, Step};
use crate::model::finding::Finding;
use crate::model::kind::Kind;
use crate::model::pod::Syntax;
use crate::model::text;
use crate::rules::Sink;
use crate::systems::chart::Rendered;

pub const BUILD_IT: &str = "use --render, or: kustomize build FOLDER | runner-gate check -";

impl Pass<'_> {
    /// Checks the variant at this position, and says whether it was one to check.
    pub fn variant(&mut self, position: usize) -> bool {
        let (inventory, variant) = (self.contents.inventory, &self.contents.overlays.variants[position]);
        let (item, object) = (&inventory.items[variant.item], variant.object(inventory));
        if item.template.is_some() {
            return true;
        }
        if object.is_review() {
            return self.review(&item.file, &object.root);
        }
        match select::embedded(&object) {
            Some(inner) => {
                inner.into_iter().filter(|one| self.object(one.clone(), position, Some(&object.kind))).count() > 0
            }
            None => self.object(object, position, None),
        }
    }

    /// `holder` is the kind of the variant, where the object is only a part of that.
    fn object(&mut self, mut object: Object, position: usize, holder: Option<&str>) -> bool {
        let variant = &self.contents.overlays.variants[position];
        let item = &self.contents.inventory.items[variant.item];
        let (file, mut json) = (&item.file, object.root.to_value());
        let kind = match select(&object, &json, item.is_alone && holder.is_none(), &self.settings.config) {
            Selection::Checked(kind) => kind,
            Selection::Skipped => return false,
            Selection::NearMiss(why) => {
                self.report.note(file, &why);
                return false;
            }
        };
        self.accounted.insert(file.start);
        let namespace = object.metadata("namespace");
        let name = object.metadata("name").or(object.metadata("generateName")).unwrap_or_default();
        let written = [("name", name), ("namespace", namespace.unwrap_or_default())];
        if let Some((key, _)) = written.iter().find(|(_, value)| is_template(value)) {
            return self.has_expression(file, &object.root, &FieldPath::parse("metadata").key(key));
        }
        let namespace = self.settings.namespace(namespace.filter(|name| !placeholder::has_variable(name)));
        let is_scaled_job = holder == Some("ScaledJob");
        let identity = Identity::new(if is_scaled_job { "ScaledJob" } else { kind.name() }, &namespace, name);
        if self.is_in_doubt(variant, &identity) {
            return true;
        }
        let open = fields::open(&object.root, Some(&object), placeholder::has_variable);
        if !open.is_empty() {
            object.root = validate::without(&object.root, &open);
            json = object.root.to_value();
        }
        let site = Site { path: &file.path, namespace: &namespace, build: variant.build };
        let subject = Subject { kind, json: &json, site, file, identity: &identity, creates: &[] };
        let Some(mut found) = self.findings(&subject) else { return false };
        let is_unrendered = |finding: &&Finding| {
            finding.is_error() && finding.field.find(&json).and_then(Value::as_str).is_some_and(is_template)
        };
        if let Some(finding) = found.iter().find(is_unrendered) {
            return self.has_expression(file, &object.root, &finding.field);
        }
        if variant.is_lone_patch {
            self.report.unread(
                file,
                "only its field names are checked, since it is a patch whose base is not among the inputs",
                BUILD_IT,
                None,
            );
            found.clear();
        }
        let count = found.len();
        found.retain(|finding| {
            !validate::is_open(&finding.field, &json, placeholder::has_variable)
                && (open.iter().all(|(_, is_collection)| !is_collection) || validate::stands_alone(finding, &json))
        });
        if count > found.len() || !open.is_empty() {
            self.report.note_on(file, &identity, "what depends on a ${variable} is not checked");
        }
        self.hook_template(&mut found, &subject);
        let located = found.into_iter().map(|finding| Located::new(&object.root, finding)).collect();
        let own = fields::check(&object).into_iter().map(|(finding, span)| Located::at(&object.root, finding, span));
        let of_metadata =
            if kind == Kind::Pod || variant.is_lone_patch { Vec::new() } else { own_metadata(&object.root) };
        let own = own.chain(of_metadata).chain(variant.findings.clone()).collect();
        let mut all = validate::joined(located, self.settings.by_config(own, &validate::ignored(kind, &json)));
        for located in all
            .iter_mut()
            .filter(|one| is_scaled_job && one.finding.field.0.first() == Some(&Step::Key("spec".to_owned())))
        {
            located.finding.field.0.insert(1, Step::Key("jobTargetRef".to_owned()));
        }
        self.add(&identity, all, false);
        self.report.checked += 1;
        self.report.pools += usize::from(!matches!(kind, Kind::Task | Kind::Pipeline));
        if !variant.is_lone_patch && holder.is_none() && object.group().starts_with("actions.") {
            self.pools.push(Pool {
                has_name: !placeholder::is_in(json["metadata"]["name"].as_str().unwrap_or("${name}")),
                is_whole: open.is_empty() && variant.doubt.is_none(),
                identity,
                kind,
                rendered: Rendered::of_object(json),
                root: object.root,
                release: None,
                file: Rc::clone(file),
                namespace,
                variant: Some(position),
                build: variant.build,
                origin: item.object.root.span.start,
            });
        }
        true
    }

    /// Lists a variant as unread if its overlays are not modelled, and says whether nothing of it can be judged.
    pub fn is_in_doubt(&mut self, variant: &Variant, identity: &Identity) -> bool {
        let Some(Doubt { reason, is_total }) = &variant.doubt else { return false };
        let file = &self.contents.inventory.items[variant.item].file;
        self.report.unread(
            file,
            reason,
            BUILD_IT,
            self.contents.kustomize(file, variant.build, &variant.trail).as_ref(),
        );
        if *is_total {
            self.add(identity, self.settings.by_config(variant.findings.clone(), &[]), false);
        }
        *is_total
    }

    /// An object that parses, and still has a template's expression at `field`.
    fn has_expression(&mut self, file: &Rc<File>, root: &Node, field: &FieldPath) -> bool {
        if file.provenance == Provenance::Named {
            self.report.refuse(&self.contents.inventory.files, &Fault::Template.at(root.locate(field)));
        } else {
            self.unrendered.push(Rc::clone(file));
        }
        true
    }

    /// A review is past the point where fields are dropped, and past the selection by label.
    fn review(&mut self, file: &File, root: &Node) -> bool {
        self.accounted.insert(file.start);
        let json = root.to_value();
        let body = json.to_string();
        let review = match Review::parse(body.as_bytes()) {
            Ok(review) => review,
            Err(error) => {
                let cause = error.to_string();
                // The position would be one in `body`, not in the file.
                let cause = cause.split(" at line ").next().unwrap_or_default().trim_start_matches("the body is ");
                let problem = Fault::Review(cause.to_owned()).at(root.locate(&FieldPath::parse("request")));
                self.report.refuse(&self.contents.inventory.files, &problem);
                return true;
            }
        };
        if review.kind().is_none() {
            let written = |key: &str| text::quote(json["request"]["kind"][key].as_str().unwrap_or_default());
            let (kind, group) = (written("kind"), written("group"));
            self.report.note(
                file,
                &format!("skipped a review of {kind} in the group {group}, which is no kind that is checked"),
            );
        }
        let Some(validation) = ValidationRequest::of_review(&review, &self.settings.config) else { return false };
        let validation = validation.at(self.settings.now);
        let namespace = self.settings.namespace(Some(&validation.new.namespace));
        let identity = Identity::new(validation.kind.name(), &namespace, &validation.new.name);
        let (kind, json) = (validation.kind, &json["request"]["object"]);
        let site = Site { path: &file.path, namespace: &namespace, build: None };
        let found =
            self.findings_of(&validation, &Subject { kind, json, site, file, identity: &identity, creates: &[] });
        let request = root.get("request").unwrap_or(root);
        let object = request.get("object").unwrap_or(request);
        self.report.checked += 1;
        self.add(&identity, found.into_iter().map(|finding| Located::new(object, finding)).collect(), false);
        true
    }
}

/// What the API server refuses in an object's own name, namespace, labels and annotations, before any webhook sees it.
pub fn own_metadata(root: &Node) -> Vec<Located> {
    let is_final = |text: &&str| !placeholder::is_in(text) && !text.contains("$(");
    let findings = Sink::collect(|at| {
        let metadata = at.key("metadata");
        for (key, syntax) in [("name", Syntax::DnsSubdomain), ("namespace", Syntax::DnsLabel)] {
            let name = root.get("metadata").and_then(|metadata| metadata.text(key)).filter(is_final);
            metadata.rule(Rule::Name).some(key, name, |at, name| _ = at.syntax(name, syntax));
        }
        for (key, rule) in [("labels", Rule::Label), ("annotations", Rule::Annotation)] {
            let map = metadata.key(key).rule(rule);
            for entry in
                root.entries_at(&format!("metadata.{key}")).iter().filter(|entry| is_final(&entry.key.as_str()))
            {
                map.key(&entry.key).syntax(&entry.key, Syntax::QualifiedName);
                let value = entry.value.as_str().filter(is_final).filter(|_| rule == Rule::Label);
                map.some(&entry.key, value, |at, value| _ = at.syntax(value, Syntax::LabelValue));
            }
        }
    });
    // A word in capitals, such as `POOL_NAME`, is most often one that a script replaces.
    let located = findings.into_iter().map(|finding| {
        let written = root.find(&finding.field).and_then(Node::as_str).unwrap_or_default();
        let may_be_replaced = written.as_bytes().windows(3).any(|letters| letters.iter().all(u8::is_ascii_uppercase));
        Located::new(root, if may_be_replaced { finding.into_warning() } else { finding })
    });
    located.collect()
}

fn is_template(value: &str) -> bool {
    value.split_once("{{").is_some_and(|(before, after)| !before.ends_with('$') && after.contains("}}"))
}
