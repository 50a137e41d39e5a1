//! ARC's `gha-runner-scale-set-controller` chart, as far as a scale set depends on what it renders.

use serde_json::Value;

use crate::model::json::Json;

/// The name of the controller's ServiceAccount, for these values in a release of this name.
pub fn service_account(values: &Value, release: Option<&str>) -> Option<String> {
    let written = |value: &Value| Some(value.owned()).filter(|text| !text.is_empty());
    let cut = |name: String| name[..name.floor_char_boundary(63)].trim_end_matches('-').to_owned();
    let composed = || {
        let (release, name) = (release?, written(&values["nameOverride"]).unwrap_or("gha-rs-controller".to_owned()));
        Some(if release.contains(&name) { release.to_owned() } else { format!("{release}-{name}") })
    };
    written(&values["serviceAccount"]["name"])
        .or_else(|| written(&values["fullnameOverride"]).or_else(composed).map(cut))
}

/// The three numbers of a release.
pub fn release(version: &str) -> Option<[u32; 3]> {
    let numbers: Option<Vec<u32>> = version.split('-').next()?.split('.').map(|number| number.parse().ok()).collect();
    numbers?.try_into().ok()
}

/// Whether a controller deletes a scale set for its version. Up to 0.11 the versions must be equal. Later, the patch
/// number may differ.
pub fn deletes(controller: &str, scale_set: &str) -> bool {
    match release(controller) {
        None => false,
        Some(version) if version < [0, 12, 0] => controller != scale_set,
        Some([major, minor, _]) => !format!("{scale_set}.").starts_with(&format!("{major}.{minor}.")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_account_is_named_as_the_chart_names_it() {
        for (values, release, account) in [
            (json!({}), Some("arc"), Some("arc-gha-rs-controller")),
            (json!({}), Some("my-gha-rs-controller"), Some("my-gha-rs-controller")),
            (json!({"nameOverride": "boss"}), Some("arc"), Some("arc-boss")),
            (json!({"fullnameOverride": "boss"}), None, Some("boss")),
            (json!({"fullnameOverride": "boss", "serviceAccount": {"name": "own"}}), None, Some("own")),
            (json!({}), None, None),
        ] {
            assert_eq!(service_account(&values, release).as_deref(), account, "{values}");
        }
    }
}
