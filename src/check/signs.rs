//! What a text that is not understood shows of a pool.

use crate::systems::chart;

const URL_KEY: &str = "githubConfigUrl";
const API_VERSIONS: [&str; 2] = ["actions.github.com/v1alpha1", "actions.summerwind.dev/v1alpha1"];
const POOL_KINDS: [&str; 2] = ["RunnerSet", "RunnerDeployment"];

fn code(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.lines().map(str::trim).filter(|line| !["#", "//", "* "].iter().any(|mark| line.starts_with(mark)))
}

/// Whether a line gives the URL a value. A schema only describes it.
fn sets_url(line: &str) -> bool {
    line.split_once(URL_KEY).is_some_and(|(_, rest)| {
        let value = rest.trim_start_matches(['"', '\'', ':', '?', ' ']);
        rest.starts_with(['"', '\'', ':', '=', ' ']) && value != "{" && !(value.is_empty() && rest.ends_with(':'))
    })
}

fn names_chart(line: &str) -> bool {
    line.match_indices(chart::NAME).any(|(at, _)| {
        let rest = &line[at + chart::NAME.len()..];
        !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "-_/".contains(c))
            || line[at..].starts_with(chart::EXPERIMENTAL)
    })
}

pub fn is_crd(text: &str) -> bool {
    text.contains("CustomResourceDefinition") && text.contains("openAPIV3Schema")
}

/// Whether a declaration in any language seems to define a pool.
pub fn defines_pool(text: &str) -> bool {
    let has_api = API_VERSIONS.iter().any(|version| text.contains(version)) && text.contains("template");
    if !(has_api || text.contains(URL_KEY) || text.contains(chart::NAME)) || is_crd(text) {
        return false;
    }
    let is_kind = |line: &str| has_api && line.contains("kind") && POOL_KINDS.iter().any(|kind| line.contains(kind));
    // A source's URL and a list of packages to update name the chart too, and install nothing.
    let is_chart = |line: &str| {
        let before =
            line.split(chart::NAME).next().unwrap_or_default().replace("controller-charts", "").to_ascii_lowercase();
        names_chart(line) && (before.contains("chart") || before.contains("helm"))
    };
    code(text).any(|line| sets_url(line) || is_kind(line) || is_chart(line))
}

/// The same for Terraform and its like, where the chart's name may well be a variable's value.
pub fn declares_pool(text: &str) -> bool {
    let is_name = |line: &str| ['"', '\''].iter().any(|quote| line.contains(&format!("{quote}{}{quote}", chart::NAME)));
    defines_pool(text)
        || (text.contains(chart::NAME) && code(text).any(|line| is_name(line) && !line.starts_with("name")))
}

/// Whether a program seems to install a pool with settings of its own. One that only passes files to Helm does not.
pub fn installs_pool(text: &str) -> bool {
    let sets_value = |line: &str| {
        let mut words = line.split(|c: char| !c.is_ascii_alphanumeric());
        sets_url(line)
            || (line.contains("--set") && words.any(|word| chart::is_own_key(word) && word != "githubConfigSecret"))
    };
    let has_chart = text.contains(chart::NAME) && code(text).any(names_chart);
    let is_infrastructure = || ["pulumi", "cdk"].iter().any(|tool| text.contains(tool));
    (has_chart && (code(text).any(sets_value) || is_infrastructure()))
        || (text.contains("apply") && API_VERSIONS.iter().any(|version| text.contains(version)) && defines_pool(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_differs_from_a_mention() {
        for text in [
            "chart      = \"gha-runner-scale-set\"",
            "name = \"githubConfigUrl\"",
            "{ githubConfigUrl: url }",
            "helm.template('a', './charts/gha-runner-scale-set', {})",
            "chart_ref: oci://example.com/actions-runner-controller-charts/gha-runner-scale-set",
            "apiVersion = \"actions.summerwind.dev/v1alpha1\"\nkind = \"RunnerDeployment\"\ntemplate = {}",
        ] {
            assert!(defines_pool(text), "{text}");
        }
        for text in [
            "chart = \"gha-runner-scale-set-controller\"",
            "# chart = \"gha-runner-scale-set\"",
            "githubConfigUrl:\n  type: string",
            "\"githubConfigUrl\": {",
            "url: oci://example.com/actions-runner-controller-charts/gha-runner-scale-set",
            "- name: gha-runner-scale-set",
        ] {
            assert!(!defines_pool(text), "{text}");
        }
        assert!(declares_pool("default = \"gha-runner-scale-set\""));
        let install = "helm install a oci://example.com/gha-runner-scale-set";
        assert!(
            installs_pool(&format!("{install} \\\n --set maxRunners=3"))
                && !installs_pool(&format!("{install} -f values.yaml"))
        );
    }
}
