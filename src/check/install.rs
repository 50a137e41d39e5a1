//! Installs that fail for how the values reach the chart, or for how it writes them out.

use serde_json::Value;

use crate::manifest::release::{Release, Tool};
use crate::manifest::{Located, Node, documents, placeholder};
use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::text::quote;
use crate::rules::Sink;

/// The strings that the chart writes into YAML without quotes.
const UNQUOTED: [&str; 4] = ["runnerGroup", "runnerScaleSetName", "githubConfigSecret", "namespaceOverride"];

/// The findings, with paths in the values.
pub fn faults(release: &Release) -> Vec<Finding> {
    let values = &release.values;
    let mut findings: Vec<Finding> = UNQUOTED.into_iter().filter_map(|key| unquoted(values, key)).collect();
    if release.has_all_values && !release.is_disabled {
        let is_flag =
            |value: &Node| release.installer.tool != Tool::Flux && release.from_flags.contains(&value.span.start);
        findings.extend(mixed_counts(values, is_flag));
        findings.extend(controller_account(values, release.installer.tool));
    }
    if release.version.is_at_least(11, 0) {
        let labels = values.entries_at("labels").iter().filter(|entry| !entry.key.starts_with("actions.github.com/"));
        let labels = labels.filter_map(|entry| Some((entry.key.as_str().into(), entry.value.scalar_text()?.into())));
        findings.extend(Sink::collect(|at| at.rule(Rule::Label).key("labels").labels(&labels.collect())));
    }
    findings
}

/// ARC's repository tags its legacy controller `v0.27.6` and so on, which tools that update versions take for the chart's.
pub fn legacy_version(release: &Release) -> Option<Located> {
    let written = release.written_version.as_ref()?;
    let version = written.as_str().filter(|text| text.starts_with("v0.2") && release.version.is_newer)?;
    let message = format!("{} is a version of legacy ARC, and most likely none of this chart", quote(version));
    let finding = Finding::new(
        Rule::ChartRefuses,
        FieldPath::default(),
        message,
        format!("use a version such as {}", release.version),
    );
    Some(Located::new(written, finding.into_warning()))
}

/// The text that a value becomes once the chart has written it without quotes. The error says what it becomes instead.
pub fn written_out(text: &str) -> Result<String, Option<Value>> {
    let document = format!("key: {text}\nnext: 1");
    let root = documents::read(&document).next().and_then(Result::ok).ok_or(None)?;
    let value = root.get("key").ok_or(None)?;
    value.as_str().map(str::to_owned).ok_or_else(|| Some(value.to_value()))
}

pub fn unquoted(values: &Node, key: &str) -> Option<Finding> {
    let text = values.text(key).filter(|text| !placeholder::is_in(text))?;
    let (rule, consequence) = match written_out(text) {
        Ok(read) if read == text.trim() || text.starts_with(['"', '\'']) => return None,
        Ok(read) => (Rule::ChartDrops, format!("it becomes {}", quote(&read))),
        Err(None) => (Rule::ChartRefuses, "Helm fails on its own output".to_owned()),
        Err(Some(Value::Null)) => (Rule::ChartDrops, "it is lost".to_owned()),
        Err(Some(_)) => (Rule::ChartRefuses, "it is no string any more, and the API server refuses it".to_owned()),
    };
    let fix = if key == "runnerGroup" {
        format!("make the quotes a part of the value: '{}'", quote(text))
    } else {
        "use a name that starts with a letter".to_owned()
    };
    Some(Finding::new(
        rule,
        FieldPath::parse(key),
        format!("the chart writes {key} without quotes, so {consequence}"),
        fix,
    ))
}

/// Helm reads a number in a file as a float, and one in a flag as an integer. A template cannot compare the two.
pub fn mixed_counts(values: &Node, is_flag: impl Fn(&Node) -> bool) -> Option<Finding> {
    let count = |key| values.get(key).filter(|value| value.to_value().is_number()).map(&is_flag);
    let (flag, file) = match (count("minRunners")?, count("maxRunners")?) {
        (true, false) => ("minRunners", "maxRunners"),
        (false, true) => ("maxRunners", "minRunners"),
        _ => return None,
    };
    let message = format!(
        "{flag} is a parameter and {file} a value, and the chart fails to compare numbers of these two origins"
    );
    Some(Finding::new(
        Rule::ChartRefuses,
        FieldPath::parse(flag),
        message,
        "set both in the values, or both as parameters",
    ))
}

pub fn controller_account(values: &Node, tool: Tool) -> Option<Finding> {
    let account = values.get("controllerServiceAccount");
    let is_open = account.and_then(Node::as_str).is_some_and(placeholder::is_in);
    let is_whole = ["name", "namespace"].iter().all(|key| account.is_some_and(|account| account.text(key).is_some()));
    (tool.renders_offline() && !is_whole && !is_open).then(|| {
        let renderer = if tool == Tool::Kustomize { "kustomize" } else { "Argo CD" };
        let message = format!("{renderer} renders with no cluster, so the chart fails without the name and namespace in controllerServiceAccount");
        let fix = "set both to those of the controller's ServiceAccount, such as arc-gha-rs-controller in arc-systems";
        Finding::new(Rule::ChartRefuses, FieldPath::parse("controllerServiceAccount"), message, fix)
    })
}
