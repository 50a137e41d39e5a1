//! References to the pod's own fields and resources, from env entries and volumes.

use super::metadata;
use crate::model::pod::{Amount, FieldRef, Quantity, ResourceFieldRef, Syntax};
use crate::rules::At;

pub const ENV_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
pub const VOLUME_FIELDS: &[&str] =
    &["metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"];
const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
];

pub fn field(at: At<'_>, reference: &FieldRef, allowed: &[&str]) {
    at.key("apiVersion").one_of(&reference.api_version, &["", "v1"]);
    let at = at.key("fieldPath");
    match reference.field_path.strip_suffix("']").and_then(|path| path.split_once("['")) {
        Some(("metadata.labels", key)) => _ = at.syntax(key, Syntax::QualifiedName),
        Some(("metadata.annotations", key)) => metadata::annotation_key(at, key),
        // An old name that the API server still converts.
        _ if reference.field_path == "spec.host" && allowed.contains(&"spec.nodeName") => {}
        _ if reference.field_path.contains('[') => {
            at.report("has a subscript that cannot be read", "write it like metadata.labels['key']");
        }
        _ => _ = at.one_of(&reference.field_path, allowed),
    }
}

pub fn resource(at: At<'_>, reference: &ResourceFieldRef) {
    let name = &reference.resource;
    let huge_pages = name.starts_with("limits.hugepages-") || name.starts_with("requests.hugepages-");
    if !huge_pages && !at.key("resource").one_of(name, RESOURCES) {
        return;
    }
    at.some("divisor", reference.divisor.as_ref(), |at, divisor| {
        let Some(amount) = at.quantity(divisor).filter(|amount| *amount != Amount::ZERO) else { return };
        if matches!(name.as_str(), "limits.cpu" | "requests.cpu") {
            if is_odd_one(divisor)
                || (amount != Amount::units(1) && (amount != Amount::ONE_MILLI || has_exponent(divisor)))
            {
                at.report(format!("{divisor} is not a divisor for CPU"), "use 1 or 1m");
            }
        } else if is_odd_one(divisor) || !is_size_unit(divisor, amount) {
            at.report(format!("{divisor} is not a divisor for a size"), "use 1, or one unit such as 1Mi or 1G");
        }
    });
}

/// `+1`, `01m` or `1e0`. The API server takes such a text for canonical, and then finds it in no list of units.
fn is_odd_one(divisor: &Quantity) -> bool {
    let (number, suffix) = divisor.parts();
    let written = divisor.0.trim();
    (written.starts_with("+1") || written.starts_with("01"))
        && written.bytes().filter(u8::is_ascii_digit).skip_while(|digit| *digit == b'0').eq([b'1'])
        && !written.ends_with("Pi")
        && !written.ends_with("Ei")
        || (number == "1" && matches!(suffix, "e0" | "E0"))
}

fn has_exponent(quantity: &Quantity) -> bool {
    let (_, suffix) = quantity.parts();
    suffix.starts_with(['e', 'E']) && suffix.ends_with(|c: char| c.is_ascii_digit())
}

/// The API server compares the canonical text, which keeps the notation: `1024Ki` is `1Mi`, but `1024` is not `1Ki`.
fn is_size_unit(divisor: &Quantity, amount: Amount) -> bool {
    let base: i64 = if divisor.0.trim_end().ends_with('i') { 1024 } else { 1000 };
    let largest = if has_exponent(divisor) { 0 } else { 6 };
    (0..=largest).any(|power| amount == Amount::units(base.pow(power)))
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn fields_and_divisors() {
        let from = |source: &str| container(&format!("env: [{{name: A, valueFrom: {{{source}}}}}]"));
        accepts(&from("fieldRef: {fieldPath: \"metadata.labels['a']\"}"));
        accepts(&from("resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}"));
        rejects(
            &from("fieldRef: {fieldPath: metadata.labels}"),
            "api/env spec.containers[0].env[0].valueFrom.fieldRef.fieldPath",
        );
        rejects(
            &from("resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}"),
            "api/env spec.containers[0].env[0].valueFrom.resourceFieldRef.divisor",
        );
    }
}
