//! What is listed as unread, `--exclude` and `--render`.

use std::os::unix::fs::PermissionsExt;

use super::releases::RELEASE;
use super::values::HEAD;
use super::{Gate, RUNNERS, Run, Scratch, check_folder, folder, run_in};
use crate::support::{project_path, read};

const TERRAFORM: &str = "resource \"helm_release\" \"a\" {\n  chart = \"gha-runner-scale-set\"\n}";

/// Runs `check . --render` with the tools of the tests.
fn render(dir: &Scratch) -> Run {
    let mut command = Gate::command(dir.path());
    let output = command
        .args(["check", ".", "--render", "--strict", "-o", "json"])
        .env("PATH", std::env::var_os("PATH").unwrap())
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code().unwrap(), out, err }
}

fn case(name: &str) -> Scratch {
    let dir = Scratch::new();
    let from = project_path(&format!("tests/data/check/repos/{name}/."));
    assert!(std::process::Command::new("cp").arg("-r").arg(from).arg(dir.path()).status().unwrap().success());
    dir
}

#[test]
fn a_pool_that_is_not_judged_is_listed_and_fails_when_strict() {
    let crossplane = "apiVersion: helm.crossplane.io/v1beta1\nkind: Release\nspec:\n  values:\n    githubConfigUrl: https://github.com/a";
    let generated = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nspec:\n  generators: [{clusters: {}}]\n  \
                     template: {spec: {source: {chart: gha-runner-scale-set}}}";
    for (name, content) in [
        ("main.tf", TERRAFORM),
        ("pool.jsonnet", "{ githubConfigUrl: std.extVar('url') }"),
        ("install.sh", "helm install a oci://example.com/gha-runner-scale-set --set maxRunners=3"),
        (".hidden/values.yaml", HEAD),
        ("release.yaml", crossplane),
        ("set.yaml", generated),
        ("experimental.yaml", "auth: {url: 'https://github.com/acme'}\ncontrollerServiceAccount: {name: a}"),
        ("lines.yaml", &format!("{HEAD}$(MORE)\nminRunners: 1")),
        ("typo.yaml", &RUNNERS.replace("v1alpha1", "v1")),
        ("layers.yaml", &format!("{RELEASE}  valuesFrom: [{{kind: ConfigMap, name: elsewhere}}]")),
    ] {
        let dir = folder(&[("good/values.yaml", HEAD), (name, content)]);
        let run = run_in(&dir, "check . -o json", "");
        assert_eq!((run.code, run.places(), run.unread()), (0, Vec::new(), vec![name.to_owned()]), "{}", run.err);
        let strict = run_in(&dir, "check . --strict", "");
        assert!(strict.code == 1 && strict.out.ends_with(" checked, 1 file not read.\n"), "{name}: {}", strict.out);
        assert_eq!(run_in(&dir, &format!("check . --strict --exclude {name}"), "").code, 0, "{name}");
    }
}

#[test]
fn an_umbrella_chart_whose_values_are_elsewhere_is_unread() {
    let application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {source: {path: pool, helm: {valueFiles: [$other/a/b.yaml]}}}";
    let run = check_folder(&[
        ("app.yaml", application),
        ("pool/Chart.yaml", "name: pool\ndependencies: [{name: gha-runner-scale-set}]"),
    ]);
    assert_eq!((run.places(), run.unread()), (Vec::new(), vec!["app.yaml".to_owned()]));
}

#[test]
fn every_output_names_what_is_unread() {
    let dir = folder(&[("main.tf", TERRAFORM)]);
    assert!(
        run_in(&dir, "check . -o github", "")
            .out
            .starts_with("::warning file=main.tf,title=runner-gate::main.tf: not read: ")
    );
    let sarif = run_in(&dir, "check . -o sarif", "").json();
    assert_eq!(sarif["runs"][0]["invocations"][0]["toolExecutionNotifications"][0]["level"], "warning");
}

#[test]
fn what_has_nothing_to_do_with_runners_is_passed_over() {
    let run = check_folder(&[
        ("values.yaml", HEAD),
        ("broken.yaml", "apiVersion: v1\nkind: Service\n\tspec: {"),
        ("controller.tf", &TERRAFORM.replace("scale-set", "scale-set-controller")),
        ("install.sh", "helm install a oci://example.com/gha-runner-scale-set -f values.yaml"),
        (
            "renovate.json",
            r#"{"matchPackageNames": ["example.com/actions-runner-controller-charts/gha-runner-scale-set"]}"#,
        ),
        (".terraform/modules/a/main.tf", TERRAFORM),
    ]);
    assert_eq!((run.code, run.unread()), (0, Vec::new()), "{}", run.err);
}

#[test]
fn exclude_takes_folders_names_and_globs() {
    let dir = folder(&[("values.yaml", HEAD), ("docs/examples/pool.yaml", RUNNERS)]);
    for (glob, code) in [
        ("docs", 0),
        ("./docs/", 0),
        ("examples", 0),
        ("docs/**", 0),
        ("**/pool.y*ml", 0),
        ("pool.yaml", 0),
        ("doc", 1),
        ("[", 2),
    ] {
        assert_eq!(run_in(&dir, &format!("check . --exclude {glob}"), "").code, code, "{glob}");
    }
}

#[test]
fn a_note_that_holds_for_many_releases_is_given_once() {
    let releases: Vec<String> =
        ["a", "b", "c"].map(|name| RELEASE.replace("linux", name).replace("0.12.1", "0.8.3")).into();
    let run = check_folder(&[("pools.yaml", &releases.join("---\n"))]);
    assert!(run.err.matches("is not a known one").count() == 1 && run.err.contains("ci/a and 2 more"), "{}", run.err);
}

#[test]
fn a_headline_has_a_subject() {
    let run = super::run("check -", HEAD.replace("https://", "https//"));
    assert!(run.out.starts_with("error[runner/github-url]: githubConfigUrl is not"), "{}", run.out);
}

#[test]
#[ignore = "needs helm"]
fn render_runs_the_repositorys_chart_and_finds_the_users_line() {
    let dir = case("own-chart-list");
    assert_eq!(run_in(&dir, "check . -o json", "").unread(), ["chart/templates/pools.yaml", "chart/values.yaml"]);
    let run = render(&dir);
    assert_eq!(
        (run.places(), run.unread()),
        (vec!["chart/values.yaml:5 chart/refused!".to_owned()], Vec::new()),
        "{}",
        run.err
    );
    dir.write("chart/templates/broken.yaml", "{{ fail \"no\" }}");
    let failed = render(&dir);
    assert!(failed.unread().len() == 2 && failed.err.contains("helm failed: Error"), "{}", failed.err);
}

#[test]
#[ignore = "needs helm"]
fn render_runs_a_general_chart_with_the_values_that_an_application_gives_it() {
    let pool: String = RUNNERS.lines().flat_map(|line| ["  ", line, "\n"]).collect();
    let dir = folder(&[
        ("chart/Chart.yaml", "apiVersion: v2\nname: raw\nversion: 1.0.0"),
        ("chart/templates/all.yaml", "{{ toYaml .Values.object }}"),
        ("chart/prod.yaml", &format!("object:\n{pool}")),
        (
            "app.yaml",
            "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {source: {path: chart, helm: {valueFiles: [prod.yaml]}}}",
        ),
    ]);
    assert_eq!(run_in(&dir, "check . -o json", "").unread(), ["chart/prod.yaml"]);
    let run = render(&dir);
    assert_eq!(run.places(), ["chart/prod.yaml:17 api/unknown-field", "chart/prod.yaml:20 api/volume-mount!"]);
    assert_eq!(run.unread(), [""; 0]);
}

#[test]
#[ignore = "needs kustomize"]
fn render_runs_kustomize_on_what_is_not_modelled() {
    let dir = case("kustomize-replacements");
    assert_eq!(run_in(&dir, "check . -o json", "").unread(), ["hr.yaml"]);
    assert_eq!(render(&dir).code, 0);
    dir.write(
        "hr.yaml",
        read(&dir.join("hr.yaml")).replace("githubConfigSecret: gh,", "githubConfigSecret: gh, minRuners: 1,"),
    );
    let run = render(&dir);
    assert_eq!((run.places(), run.counts().0), (vec!["hr.yaml:7 api/unknown-field".to_owned()], 1));
}

#[test]
fn nothing_is_run_unless_asked_and_no_plugin_is_enabled() {
    let helmfile = "releases:\n{{ range .pools }}\n- chart: oci://example.com/gha-runner-scale-set\n{{ end }}";
    let dir = folder(&[("helmfile.yaml.gotmpl", helmfile), (".bin/pool.txt", RUNNERS)]);
    let script = "#!/bin/sh\necho \"$1 $2 $# $HELM_PLUGINS $HELMFILE_DISABLE_INSECURE_FEATURES\" >.bin/called\n/bin/cat .bin/pool.txt";
    let check = |flags: &[&str]| {
        let output =
            Gate::command(dir.path()).args(["check", "."]).args(flags).env("PATH", dir.join(".bin")).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(check(&["--render"]).contains("helmfile is not on the PATH"));
    std::fs::set_permissions(dir.write(".bin/helmfile", script), PermissionsExt::from_mode(0o755)).unwrap();
    assert!(check(&[]).contains("1 file not read") && !dir.join(".bin/called").exists());
    let said = check(&["--render"]);
    assert!(said.contains("--> <helmfile helmfile.yaml.gotmpl>:19:21") && !said.contains("not read"), "{said}");
    assert_eq!(read(&dir.join(".bin/called")), "template --file 3 /nonexistent true\n");
}
