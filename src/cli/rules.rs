//! `runner-gate rules`: the catalogue as a list, as one rule's explanation, and as `docs/rules.md`.

use std::fmt::Write as _;
use std::process::ExitCode;

use clap::Args;

use super::output::{Fatal, print};
use crate::model::catalog::Rule;
use crate::model::text;

pub const HELP: &str =
    "Examples:\n  runner-gate rules\n  runner-gate rules node/\n  runner-gate rules api/volume-mount";

const FAMILIES: [(&str, &str); 7] = [
    ("api", "kube-apiserver would refuse the pod."),
    ("node", "The API server accepts the pod, and the node cannot start it."),
    ("runner", "The pod starts, but cannot work as a runner."),
    (
        "cluster",
        "This cluster would refuse the pod, or lacks something that it names. Needs `serve` or `check --cluster`.",
    ),
    ("chart", "ARC's `gha-runner-scale-set` chart refuses or drops a value. Only `check` sees values."),
    ("repo", "The pool contradicts the rest of its repository. Only `check` sees that."),
    ("registry", "The image's registry shows that the container cannot start. Needs `check --registry`."),
];

const INTRODUCTION: &str = "\
# Rules

<!-- Generated from src/model/catalog: cargo run -- rules --markdown > docs/rules.md -->

An error means that the runner can never work, and the webhook refuses the object. A warning may be fine, or may come
right later. `runner-gate rules ID` explains one rule in a terminal.

To change a rule everywhere, set it to `deny`, `warn` or `off` in the config:

```yaml
rules:
  runner/restart-policy: deny
```

To switch rules off for one pod template, annotate that template:

```yaml
metadata:
  annotations:
    runner-gate.io/ignore: runner/command, node/unsafe-sysctl
```
";

#[derive(Args)]
pub struct RulesArgs {
    /// A rule to explain, or a family to list: api, node, runner, cluster, chart, repo or registry
    id: Option<String>,
    /// Print docs/rules.md
    #[arg(long, hide = true, conflicts_with = "id")]
    markdown: bool,
}

pub fn run(args: &RulesArgs) -> Result<ExitCode, Fatal> {
    // A finding shows its rule in brackets, and people paste that.
    let id = args.id.as_deref().map(|id| id.trim_matches(['[', ']', '/']));
    print(&match (id, id.and_then(Rule::from_id)) {
        (None, _) if args.markdown => markdown(),
        (None, _) => list(Rule::ALL.iter().copied()),
        (_, Some(rule)) => explain(rule),
        (Some(id), None) if family(id).next().is_some() => list(family(id)),
        (Some(id), None) => {
            return Err(Fatal(format!(
                "no rule is named {}; {}",
                text::quote(id),
                text::did_you_mean(Rule::nearest(id))
            )));
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn family(name: &str) -> impl Iterator<Item = Rule> {
    Rule::ALL.iter().copied().filter(move |rule| rule.id().split('/').next() == Some(name))
}

fn list(rules: impl Iterator<Item = Rule>) -> String {
    let width = Rule::ALL.iter().map(|rule| rule.id().len()).max().unwrap_or(0);
    rules.fold(String::new(), |mut out, rule| {
        let _ = writeln!(out, "{:width$}  {:7}  {}", rule.id(), rule.severity().name(), rule.summary());
        out
    })
}

fn explain(rule: Rule) -> String {
    let (id, severity, summary, details) = (rule.id(), rule.severity().name(), rule.summary(), rule.details());
    format!(
        "{id} ({severity}): {summary}\n\n{details}\n\n\
         To change it everywhere, in the config:      rules: {{{id}: deny | warn | off}}\n\
         To switch it off, annotate the pod template: runner-gate.io/ignore: {id}\n"
    )
}

fn markdown() -> String {
    let mut out = INTRODUCTION.to_owned();
    for (name, meaning) in FAMILIES {
        let _ = write!(out, "\n## `{name}/`\n\n{meaning}\n\n| Rule | Default | Finds |\n|---|---|---|\n");
        for rule in family(name) {
            let finds = format!("**{}.** {}", rule.summary(), rule.details()).replace('|', "\\|");
            let _ = writeln!(out, "| `{}` | {} | {finds} |", rule.id(), rule.severity().name());
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_is_current_and_has_every_rule() {
        let page = include_str!("../../docs/rules.md");
        assert!(page == markdown(), "docs/rules.md is stale; run: cargo run -- rules --markdown > docs/rules.md");
        assert_eq!(Rule::ALL.iter().find(|rule| !page.contains(&format!("| `{}` |", rule.id()))), None);
    }
}
