//! One Kubernetes object to its findings.

use serde_json::Value;

use super::pass::{Defined, Pass};
use super::report::Identity;
use super::select::{Selection, select};
use super::validate::{self, Subject};
use crate::admission::{Review, ValidationRequest};
use crate::manifest::files::File;
use crate::manifest::kustomize::Variant;
use crate::manifest::{Fault, Located, Node, Object, fields, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text;
use crate::systems::chart::Registration;

impl Pass<'_> {
    /// Checks an object, and says whether it was one to check.
    pub async fn object(&mut self, variant: &Variant) -> bool {
        let item = &self.inventory.items[variant.item];
        let (file, files) = (&*item.file, &self.inventory.files);
        if let Some(template) = &item.template {
            self.unreadable(file, template);
            return true;
        }
        let mut object = Object { root: variant.root.clone(), ..item.object.clone() };
        let mut json = object.root.to_value();
        if object.is_review() {
            return self.review(file, &object.root, &json).await;
        }
        let kind = match select(&object, &json, item.is_alone, &self.validator.config) {
            Selection::Checked(kind) => kind,
            Selection::Skipped => return false,
            Selection::NearMiss(why) => {
                self.accounted.insert(file.start);
                self.report.note(file, &why);
                return false;
            }
        };
        self.accounted.insert(file.start);
        let namespace = variant.namespace.as_deref().or(object.metadata("namespace"));
        let name = object.metadata("name").or(object.metadata("generateName")).unwrap_or_default();
        let written = [("name", name), ("namespace", namespace.unwrap_or_default())];
        if let Some((key, _)) = written.iter().find(|(_, value)| is_template(value)) {
            self.unreadable(file, &Fault::Template.at(object.root.locate(&FieldPath::parse("metadata").key(key))));
            return true;
        }
        let namespace = self.validator.namespace(namespace.filter(|name| !placeholder::has_variable(name)));
        let identity = Identity::new(kind.name(), &namespace, name);
        let open = fields::open(&object.root, Some(&object), placeholder::has_variable);
        if !open.is_empty() {
            object.root = validate::without(&object.root, &open);
            json = object.root.to_value();
        }
        let subject = Subject { kind, json: &json, namespace: &namespace, file, identity: &identity, creates: &[] };
        let Some(mut found) = self.findings(&subject).await else { return false };
        let is_unrendered = |finding: &&Finding| {
            finding.is_error() && finding.field.find(&json).and_then(Value::as_str).is_some_and(is_template)
        };
        if let Some(finding) = found.iter().find(is_unrendered) {
            self.unreadable(file, &Fault::Template.at(object.root.locate(&finding.field)));
            return true;
        }
        if variant.is_lone_patch {
            self.report.note(file, &format!("{identity}: only its field names are checked, since it is a patch whose base is not among the inputs"));
            found.clear();
        }
        let count = found.len();
        found.retain(|finding| {
            !validate::is_open(&finding.field, &json, placeholder::has_variable)
                && (open.iter().all(|(_, is_collection)| !is_collection) || validate::stands_alone(finding, &json))
        });
        if count > found.len() || !open.is_empty() {
            self.report.note(file, &format!("{identity}: what depends on a ${{variable}} is not checked"));
        }
        self.hook_template(&mut found, &subject);
        let located = found.into_iter().map(|finding| Located::new(&object.root, finding)).collect();
        let own = fields::check(&object).into_iter().map(|(finding, span)| Located::at(&object.root, finding, span));
        let own =
            self.validator.by_config(own.chain(variant.findings.clone()).collect(), &validate::ignored(kind, &json));
        self.report.checked += 1;
        self.report.add(files, &identity, self.validator.in_mode(validate::joined(located, own)), false);
        if let Some((registration, field)) = Registration::of(kind, &json).filter(|_| !variant.is_lone_patch) {
            let at = Located::new(&object.root, Finding::new(Rule::DuplicateScaleSet, field, "", ""));
            let (origin, is_rendered) =
                (item.object.root.span.start, json["metadata"]["labels"].get("helm.sh/chart").is_some());
            self.define(Defined { registration, object: identity, at, origin, is_rendered, is_values: false });
        }
        true
    }

    /// A review is past the point where fields are dropped, and past the selection by label.
    async fn review(&mut self, file: &File, root: &Node, json: &Value) -> bool {
        self.accounted.insert(file.start);
        let body = json.to_string();
        let review = match Review::parse(body.as_bytes()) {
            Ok(review) => review,
            Err(error) => {
                let cause = error.to_string();
                // The position would be one in `body`, not in the file.
                let cause = cause.split(" at line ").next().unwrap_or_default().trim_start_matches("the body is ");
                let problem = Fault::Review(cause.to_owned()).at(root.locate(&FieldPath::parse("request")));
                self.report.refuse(&self.inventory.files, &problem);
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
        let Some(validation) = ValidationRequest::of_review(&review, &self.validator.config) else { return false };
        let namespace = self.validator.namespace(Some(&validation.new.namespace));
        let identity = Identity::new(validation.kind.name(), &namespace, &validation.new.name);
        let (kind, json) = (validation.kind, &json["request"]["object"]);
        let subject = Subject { kind, json, namespace: &namespace, file, identity: &identity, creates: &[] };
        let found = self.findings_of(&validation, &subject).await;
        let request = root.get("request").unwrap_or(root);
        let object = request.get("object").unwrap_or(request);
        let located = found.into_iter().map(|finding| Located::new(object, finding)).collect();
        self.report.checked += 1;
        self.report.add(&self.inventory.files, &identity, self.validator.in_mode(located), false);
        true
    }

    /// Records a scale set, unless a part of what GitHub knows it by is yet to be filled in.
    pub fn define(&mut self, defined: Defined) {
        let Registration { url, group, name } = &defined.registration;
        if ![url, group, name].into_iter().any(|part| placeholder::is_in(&part.to_ascii_uppercase())) {
            self.defined.push(defined);
        }
    }
}

fn is_template(value: &str) -> bool {
    value.split_once("{{").is_some_and(|(before, after)| !before.ends_with('$') && after.contains("}}"))
}
