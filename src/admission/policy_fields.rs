//! Pod Security and LimitRange name no fields. This finds the ones that their messages are about.

use serde_json::Value;

use crate::model::catalog::Rule;
use crate::model::field::FieldPath;
use crate::model::finding::Finding;
use crate::model::json::Json;
use crate::model::pod::Amount;
use crate::model::text;

/// A word in the name of a Pod Security check, and the field that it reads in a container or in the pod.
const CHECKS: &[(&str, &str)] = &[
    ("privileged", "securityContext.privileged"),
    ("allowPrivilegeEscalation", "securityContext.allowPrivilegeEscalation"),
    ("capabilities", "securityContext.capabilities"),
    ("runAsNonRoot", "securityContext.runAsNonRoot"),
    ("runAsUser", "securityContext.runAsUser"),
    ("seccompProfile", "securityContext.seccompProfile"),
    ("seLinuxOptions", "securityContext.seLinuxOptions"),
    ("procMount", "securityContext.procMount"),
    ("AppArmor", "securityContext.appArmorProfile"),
    ("sysctls", "securityContext.sysctls"),
    ("hostProcess", "securityContext.windowsOptions"),
    ("hostPort", "ports"),
];

fn entries<'a>(pod: &'a Value, lists: &'a [&'a str]) -> impl Iterator<Item = (FieldPath, &'a Value)> {
    lists.iter().flat_map(|list| {
        pod["spec"][list]
            .items()
            .iter()
            .enumerate()
            .map(|(index, entry)| (FieldPath::parse("spec").key(list).index(index), entry))
    })
}

/// Reads `violates PodSecurity "level": check (detail), check (detail)`, with one finding for each container or volume.
pub fn pod_security(message: &str, pod: &Value) -> Vec<Finding> {
    let (level, checks) = message.split_once(": ").unwrap_or((message, message));
    let level = text::quote(level.split('"').nth(1).unwrap_or_default());
    let mut findings = Vec::new();
    for violation in checks.split("), ").take(50) {
        let (check, detail) = violation.split_once(" (").unwrap_or((violation, ""));
        let detail = detail.strip_suffix(')').unwrap_or(detail);
        let field =
            FieldPath::parse(CHECKS.iter().find(|(word, _)| check.contains(word)).map_or("", |(_, field)| field));
        let lists: &[&str] = if check.contains("volume") { &["volumes"] } else { &["containers", "initContainers"] };
        let quoted: std::collections::HashSet<&str> = detail.split('"').skip(1).step_by(2).collect();
        let named = entries(pod, lists)
            .filter(|(_, entry)| quoted.contains(entry["name"].text()))
            .map(|(path, _)| path.join(&field.0));
        let of_pod = ["hostNetwork", "hostPID", "hostIPC"]
            .into_iter()
            .filter(|key| detail.contains(key))
            .map(|key| FieldPath::parse("spec").key(key));
        let mut fields: Vec<FieldPath> = named.chain(of_pod).take(50).collect();
        if fields.is_empty() {
            fields.push(FieldPath::parse("spec").join(&field.0));
        }
        let problem = format!("Pod Security level {level} refuses this: {}", text::excerpt(check, 80));
        let fix = format!("change it ({}), or use a namespace that allows it", text::excerpt(detail, 200));
        findings.extend(fields.into_iter().map(|field| Finding::new(Rule::PodSecurity, field, &problem, &fix)));
    }
    findings
}

/// Reads one or a `[list]` of sentences like `maximum cpu usage per Container is 1, but limit is 2`.
pub fn limit_range(message: &str, pod: &Value) -> Vec<Finding> {
    let sentences = message.trim_matches(['[', ']']).replace(", but ", " but ");
    let finding = |sentence: &str| {
        let resource = sentence
            .trim_start_matches("maximum ")
            .trim_start_matches("minimum ")
            .split(' ')
            .next()
            .unwrap_or_default();
        let list = if sentence.contains("request is") { "requests" } else { "limits" };
        let amount = sentence.rsplit(' ').next().and_then(Amount::parse);
        let has_amount = |container: &Value| {
            let written = &container["resources"][list][resource];
            amount.is_some()
                && Amount::parse(&written.as_str().map_or_else(|| written.to_string(), str::to_owned)) == amount
        };
        let culprit = entries(pod, &["containers", "initContainers"])
            .find(|(_, container)| sentence.contains("per Container") && has_amount(container));
        let field = culprit.map_or_else(
            || FieldPath::parse("spec.containers"),
            |(path, _)| path.key("resources").key(list).key(resource),
        );
        Finding::new(Rule::LimitRange, field, text::excerpt(sentence, 200), "stay within the namespace's LimitRange")
    };
    sentences.split(", ").take(50).map(finding).collect()
}
