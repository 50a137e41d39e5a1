//! Values files of ARC's chart.

use super::{Scratch, check, check_folder, folder, run, run_in};
use crate::support::{items, project_path, read, text};

pub const HEAD: &str = "githubConfigUrl: https://github.com/acme\ngithubConfigSecret: gh\n";
const MOUNTS_CACHE: &str = "template:
  spec:
    containers:
    - {name: runner, image: example.com/runner:1, volumeMounts: [{name: cache, mountPath: /c}]}
";
const HAS_CACHE: &str = "template: {spec: {volumes: [{name: cache, emptyDir: {}}]}}\nmaxRunners: 3";

fn rules(values: &str, flags: &str) -> Vec<String> {
    let places = run(&format!("check - -o json{flags}"), format!("{HEAD}{values}")).places();
    places.iter().map(|place| place.replace("<stdin>:", "")).collect()
}

#[test]
fn finds_the_marked_mistakes_of_a_repository_on_their_lines() {
    let repository = project_path("tests/data/check/gitops-repo");
    let output = super::Gate::command(&repository).args(["check", ".", "-o", "json"]).output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let found: Vec<(String, &str)> = items(&report["findings"])
        .iter()
        .map(|finding| {
            let line = usize::try_from(finding["line"].as_u64().unwrap()).unwrap();
            (
                read(&repository.join(text(&finding["file"]))).lines().nth(line - 1).unwrap().to_owned(),
                text(&finding["rule"]),
            )
        })
        .collect();
    let missed: Vec<usize> = (1..=24)
        .filter(|n| {
            !found.iter().any(|(line, _)| line.contains(&format!(" M{n} ")) || line.ends_with(&format!(" M{n}")))
        })
        .collect();
    // M11's finding is on the request, one line above its mark. M15 and M16 share the line of M14, and are not found.
    assert_eq!(missed, [11], "{found:#?}");
    for (written, rule, count) in [
        ("name: main", "runner/container", 2),
        ("ghcr.io/Acme", "node/image-reference", 2),
        ("wrok", "api/volume-mount", 1),
    ] {
        assert_eq!(
            found.iter().filter(|(line, own)| line.contains(written) && *own == rule).count(),
            count,
            "{written}"
        );
    }
}

#[test]
fn a_hook_template_is_checked_without_its_pool() {
    let hook =
        read(&project_path("tests/data/check/gitops-repo/pools/k8s/hook.yaml")).replace("name: job", "name: $job");
    let run = check(&hook);
    assert_eq!(
        run.places(),
        ["<stdin>:10 api/resources", "<stdin>:10 node/memory-unit", "<stdin>:13 api/volume-mount"]
    );
    assert_eq!((run.counts(), check(hook.replace("$job", "web")).counts()), ((1, 0), (0, 1)));
}

#[test]
fn each_recorded_case_gets_its_finding() {
    for (name, expected) in [
        ("denied-first-install", &["8 node/memory-too-small!"][..]),
        ("dind-override-dropped-by-chart", &["12 chart/dropped"]),
        ("node-selector-at-top-level", &["3 api/unknown-field", "5 api/unknown-field"]),
        ("sidecar-restart-policy-on-failure", &["8 node/container-restart-policy"]),
        ("docker-socket-path-mismatch", &["14 runner/docker-host"]),
        ("listener-template-without-containers", &["4 runner/listener-template!"]),
        ("runner-as-root-without-permission", &["11 runner/root-user!"]),
        ("volume-hides-run-sh", &["12 runner/home!"]),
        // Only a cluster can show these.
        ("github-secret-missing", &[]),
        ("storage-class-missing", &[]),
    ] {
        let places = check(read(&project_path(&format!("tests/data/check/values/{name}.yaml")))).places();
        assert_eq!(places.iter().map(|place| place.replace("<stdin>:", "")).collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn says_where_a_dropped_key_belongs() {
    let report =
        check(format!("{HEAD}minRunner: 1\nnodeSelector: {{a: b}}\nresources: {{}}\nx-own: 1\nglobal: {{}}")).json();
    let fixes: Vec<&str> = items(&report["findings"]).iter().map(|finding| text(&finding["fix"])).collect();
    let in_runner = "it belongs in the \"runner\" entry of template.spec.containers; move it there";
    assert_eq!(fixes, ["did you mean \"minRunners\"?", "it belongs in template.spec; move it there", in_runner]);
}

#[test]
fn reports_what_the_chart_refuses_or_drops() {
    for (values, expected) in [
        ("minRunners: 5\nmaxRunners: 2", "3 chart/refused!"),
        ("runnerScaleSetName: Linux", "3 chart/refused!"),
        ("template:", "3 chart/refused"),
        ("maxRunners: '2'", "3 chart/dropped"),
        ("containerMode: {type: DinD}", "3 chart/dropped"),
        ("containerMode: dind", "3 api/malformed!"),
        (
            "containerMode: {type: dind}\ntemplate: {spec: {containers: [{name: main, image: a}]}}",
            "4 runner/container!",
        ),
        (
            "containerMode: {type: dind}\ntemplate: {spec: {containers: [{name: runner, image: A}]}}",
            "4 node/image-reference!",
        ),
    ] {
        assert_eq!(rules(values, ""), [expected], "{values}");
    }
}

#[test]
fn follows_the_charts_version() {
    let labels = "scaleSetLabels: [linux]";
    assert_eq!(
        (rules(labels, "").len(), rules(labels, " --chart-version 0.13.1")),
        (0, vec!["3 chart/dropped".to_owned()])
    );
    let own_sidecar = "containerMode: {type: dind}\ntemplate: {spec: {initContainers: [{name: dind, image: a}]}}";
    assert!(rules(own_sidecar, " --chart-version 0.12.1").contains(&"4 api/container-name!".to_owned()));
    assert!(run("check - --chart-version 0.8.3", HEAD).err.contains("is checked as 0.9.3"));
    assert_eq!(run("check - --chart-version newest", HEAD).code, 2);
}

#[test]
fn a_clash_with_what_the_chart_adds_names_its_cause() {
    for pod in ["volumes: [{name: dind-sock, emptyDir: {}}]", "initContainers: [{name: init-dind-externals, image: a}]"]
    {
        let report = check(format!("{HEAD}containerMode: {{type: dind}}\ntemplate: {{spec: {{{pod}}}}}")).json();
        assert!(
            text(&report["findings"][0]["fix"]).starts_with("the chart adds its own for containerMode.type"),
            "{report}"
        );
    }
}

#[test]
fn layers_are_merged_and_each_finding_keeps_its_file() {
    let base = format!("{HEAD}minRunners: 5\n{MOUNTS_CACHE}");
    let dir = folder(&[("base.yaml", &base), ("prod.yaml", HAS_CACHE), ("big.yaml", "maxRunners: 9\nminRunner: 1")]);
    let places = |files: &str| run_in(&dir, &format!("check -o json {files}"), "").places();
    assert_eq!(places("-f base.yaml -f prod.yaml"), ["base.yaml:3 chart/refused!"]);
    assert_eq!(places("-f base.yaml -f prod.yaml -f big.yaml"), ["big.yaml:2 api/unknown-field"]);
    assert_eq!(places("-f base.yaml"), ["base.yaml:7 api/volume-mount!"]);
}

#[test]
fn what_another_layer_could_supply_is_no_error() {
    let layer = check(MOUNTS_CACHE);
    assert_eq!((layer.code, layer.places().len(), layer.counts()), (0, 0, (1, 0)));
    assert!(layer.err.contains("one layer of several") && layer.err.contains("left out 1 finding"), "{}", layer.err);
    assert_eq!(rules(MOUNTS_CACHE, ""), ["6 api/volume-mount"]);
    let whole = format!("{HEAD}{MOUNTS_CACHE}");
    assert_eq!(check_folder(&[("base/values.yaml", &whole), ("prod/values.yaml", HAS_CACHE)]).places(), [""; 0]);
    // A list is replaced whole, so no layer can add to this one.
    assert_eq!(check(format!("{MOUNTS_CACHE}    volumes: [{{name: b, emptyDir: {{}}}}]")).code, 1);
}

#[test]
fn placeholders_are_no_error_and_hide_nothing() {
    for open in
        ["${VALUE}", "${ value }", "{{ .Values.x | default \"a\" }}", "'{{ x }}'", "$VALUE", "<path:a#b>", "REPLACE_ME"]
    {
        let values = format!(
            "githubConfigUrl: {open}\ngithubConfigSecret: {open}\nrunnerScaleSetName: {open}\nminRunners: {open}\ntemplate:\n  spec:\n    \
             activeDeadlineSeconds: {open}\n    tolerations: {open}\n    containers:\n    - name: runner\n      image: {open}\n      \
             imagePullPolicy: Sometimes\n"
        );
        assert_eq!(check(values).places(), ["<stdin>:12 api/container-policy!"], "{open}");
    }
    let logic = format!("{MOUNTS_CACHE}{{{{- if .cache }}}}\n    volumes: []\n{{{{- end }}}}\nminRunner: 1");
    assert_eq!(rules(&logic, ""), ["10 api/unknown-field"]);
}

#[test]
fn an_umbrella_chart_gives_the_key_and_the_version() {
    let chart =
        "apiVersion: v2\nname: ci\ndependencies:\n- {name: gha-runner-scale-set, alias: linux, version: 0.12.1}";
    let values =
        "own: 1\nlinux:\n  enabled: true\n  githubConfigUrl: https://github.com/acme\n  scaleSetLabels: [a]\n  own: 1";
    let run = check_folder(&[("Chart.yaml", chart), ("values.yaml", values), ("prod.yaml", "linux: {maxRuners: 1}")]);
    assert_eq!(run.places(), ["prod.yaml:1 api/unknown-field", "values.yaml:5 chart/dropped"]);
    assert_eq!(check("gha-runner-scale-set:\n  minRunner: 1").places(), ["<stdin>:2 api/unknown-field"]);
    assert_eq!(check_folder(&[("Chart.yaml", chart), ("values.yaml", HEAD)]).places(), ["values.yaml:1 chart/dropped"]);
    let under_an_alias = "linux:\n  githubConfigUrl: acme\n  githubConfigSecret: gh\n  own: 1";
    assert_eq!(check(under_an_alias).places(), ["<stdin>:2 runner/github-url!"]);
}

#[test]
fn a_folders_templates_are_read_if_they_configure_a_scale_set() {
    let run = check_folder(&[
        ("values.yaml.tftpl", "githubConfigUrl: ${url}\nminRunner: ${min}"),
        ("script.tpl", "set -- a: b: githubConfigUrl: c"),
        ("other.j2", "apiVersion: a: b\n# githubConfigUrl: c"),
    ]);
    assert_eq!((run.code, run.places()), (0, vec!["values.yaml.tftpl:2 api/unknown-field".to_owned()]));
    assert!(run.err.contains("not read: script.tpl") && !run.err.contains("other.j2"), "{}", run.err);
}

#[test]
fn values_for_another_chart_are_named_and_not_judged() {
    let values = format!("{HEAD}flavours: [small]");
    let run = check_folder(&[("Chart.yaml", "apiVersion: v2\nname: own"), ("values.yaml", &values)]);
    assert_eq!((run.code, run.counts()), (0, (0, 0)));
    assert!(run.err.contains("not read: values.yaml: it seems to configure a scale set"), "{}", run.err);
}

#[test]
fn two_scale_sets_may_not_share_a_name() {
    let values = format!("{HEAD}runnerScaleSetName: linux\n");
    let places = |second: &str| check_folder(&[("a/values.yaml", &values), ("b/values.yaml", second)]).places();
    assert_eq!(places(&values.replace("acme", "Acme/")), ["b/values.yaml:3 runner/duplicate-scale-set"]);
    assert_eq!(places(&format!("{values}runnerGroup: other")), [""; 0]);
    assert_eq!(places(&values.replace("acme", "other")), [""; 0]);
}

#[test]
fn no_output_shows_a_secret() {
    let dir = Scratch::new();
    let credentials =
        "githubConfigSecret: {github_app_id: 71234567, github_app_private_key: hunter2, github_tokn: hunter2}";
    let env = "env: [{name: API_TOKEN, value: 71234567}, {name: B, value: hunter2, valeu: 1}]";
    let pod = format!("template: {{spec: {{containers: [{{name: runner, image: a, {env}}}]}}}}");
    dir.write(
        "a.yaml",
        format!(
            "githubConfigUrl: https://me:hunter2@github.com\n{credentials}\ngithub_token: hunter2\nminRunner: 1\n{pod}"
        ),
    );
    dir.write(
        "b.json",
        r#"{"githubConfigSecret": {"github_token": "hunter2"}, "minRunner": 1, "runnerScaleSetName": "A"}"#,
    );
    dir.write("c.yaml", "githubConfigSecret: ghp_hunter2\ngithubConfigUrl: https://github.com/acme\nminRunner: 1");
    for flags in ["-o text", "-o json", "-o sarif", "-o github", "--diff"] {
        let run = run_in(&dir, &format!("check . {flags}"), "");
        let all = run.out + &run.err;
        assert!(all.contains("minRunner") && !all.contains("hunter2") && !all.contains("71234567"), "{all}");
    }
}
