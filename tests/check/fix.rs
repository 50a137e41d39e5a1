//! `--fix`, `--diff` and the fixes in SARIF.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::releases::RELEASE;
use super::values::HEAD;
use super::{RUNNERS, Scratch, folder, run, run_in};
use crate::support::read;

const BROKEN: &str = "# Café: keep this.
githubConfigUrl: https://github.com/acme   # and this
githubConfigSecret: gh
minRunner: \"2\"
x-small: &small {cpu: 0.5, memory: '512m'}
template:
  spec:
    volumes: [{name: work, emptyDir: {}}]
    containers:
    - name: runner
      image: example.com/runner:1
      env: [{name: A, value: é}, {name: B, value: yes}]
      resources: {limits: *small}
      volumeMount: [{name: wrok, mountPath: /w}]";

fn fixed() -> String {
    let edits = [
        ("minRunner: \"2\"", "minRunners: 2"),
        ("0.5", "\"0.5\""),
        ("512m", "512Mi"),
        ("yes", "\"yes\""),
        ("Mount:", "Mounts:"),
        ("wrok", "work"),
    ];
    edits.iter().fold(BROKEN.to_owned(), |text, (old, new)| text.replace(old, new))
}

#[test]
fn every_other_byte_stays_and_a_second_run_changes_nothing() {
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| [b"# caf\xe9\n", text.as_bytes()].concat(),
    ];
    for save in forms {
        let dir = Scratch::new();
        let path = dir.write("values.yaml", save(BROKEN));
        for note in ["values.yaml: fixed 7 findings", ""] {
            let run = run_in(&dir, "check --fix --strict .", "");
            assert!(
                run.code == 0 && run.err.contains(note) && run.err.is_empty() == note.is_empty(),
                "{}{}",
                run.out,
                run.err
            );
            assert_eq!(std::fs::read(&path).unwrap(), save(&fixed()));
        }
    }
}

#[test]
fn a_link_stays_a_link_and_a_read_only_file_stays_whole() {
    let dir =
        folder(&[("real.txt", BROKEN), ("locked.yaml", BROKEN), ("signed.yaml", &format!("{BROKEN}\nsops: {{}}"))]);
    std::os::unix::fs::symlink("real.txt", dir.join("link.yaml")).unwrap();
    for (name, mode) in [("real.txt", 0o640), ("locked.yaml", 0o444)] {
        std::fs::set_permissions(dir.join(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    let run = run_in(&dir, "check --fix .", "");
    assert!(
        run.code == 2 && run.err.contains("locked.yaml: cannot write it") && run.out.contains("locked.yaml:4"),
        "{}",
        run.err
    );
    assert_eq!((read(&dir.join("real.txt")), read(&dir.join("locked.yaml"))), (fixed(), BROKEN.to_owned()));
    assert!(read(&dir.join("signed.yaml")).starts_with(BROKEN) && dir.join("link.yaml").is_symlink());
    assert_eq!(dir.join("real.txt").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 5);
}

#[test]
fn fixes_reach_into_block_strings_and_keep_json_valid() {
    let config_map =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  values.yaml: |\n    runnerGroop: a\n";
    let release = format!("{RELEASE}  valuesFrom: [{{kind: ConfigMap, name: a}}]");
    let dir =
        folder(&[("a.yaml", config_map), ("b.yaml", &release), ("c.json", r#"{"maxRunners": "3", "minRuners": 1}"#)]);
    assert_eq!(run_in(&dir, "check --fix --strict .", "").code, 0);
    assert_eq!(read(&dir.join("a.yaml")), config_map.replace("Groop", "Group"));
    assert_eq!(read(&dir.join("c.json")), r#"{"maxRunners": 3, "minRunners": 1}"#);
}

#[test]
fn a_diff_shows_the_fixes_and_changes_nothing() {
    let values = "githubConfigSecret: gh\nminRunner: 1\n";
    let dir = folder(&[("values.yaml", values)]);
    let diff = run_in(&dir, "check --diff .", "");
    let expected = "--- a/values.yaml\n+++ b/values.yaml\n@@ -1,2 +1,2 @@\n githubConfigSecret: gh\n-minRunner: 1\n+minRunners: 1\n";
    assert_eq!((diff.code, diff.out.as_str(), read(&dir.join("values.yaml")).as_str()), (1, expected, values));
    assert_eq!((run("check --diff -", fixed()).code, run("check --fix -", values).code), (0, 2));
}

#[test]
fn sarif_carries_the_fixes_and_doubles_braces() {
    let results = &run("check - -o sarif", "maxRunners: 1\nminRunner: 1\ngithubConfigSecret: a\n'{0}': 1").json()["runs"]
        [0]["results"];
    let replacement = json!({"deletedRegion": {"startLine": 2, "startColumn": 1, "endColumn": 10}, "insertedContent": {"text": "minRunners"}});
    assert_eq!(results[0]["fixes"][0]["artifactChanges"][0]["replacements"], json!([replacement]));
    assert!(results[1]["message"]["text"].as_str().unwrap().contains("\"{{0}}\"") && results[1].get("fixes").is_none());
}

fn with_mount(name: &str, volume: &str) -> String {
    let runner = format!("{{name: runner, image: a, volumeMounts: [{{name: {name}, mountPath: /c}}]}}");
    format!("{HEAD}template:\n  spec:\n    containers: [{runner}]\n    volumes: [{volume}]\n")
}

#[test]
fn a_guess_needs_unsafe_fixes() {
    let cores = format!(
        "{HEAD}template: {{spec: {{containers: [{{name: runner, image: a, resources: {{requests: {{cpu: '150'}}}}}}]}}}}"
    );
    for (values, guess) in [
        (with_mount("cache-2", "{name: cache-1, emptyDir: {}}"), "name: cache-1, mountPath"),
        (with_mount("cetrs", "{name: certs, secret: {secretName: a}}"), "name: certs, mountPath"),
        (with_mount("dokcer", "{name: docker, hostPath: {path: /a}}"), "name: docker, mountPath"),
        (cores, "150m"),
    ] {
        let dir = folder(&[("values.yaml", &values)]);
        let run = run_in(&dir, "check --fix .", "");
        assert!(read(&dir.join("values.yaml")) == values && run.err.contains("--unsafe-fixes"), "{values}");
        assert_eq!(run_in(&dir, "check . -o json", "").json()["findings"][0]["edit"], "unsafe");
        assert!(!run_in(&dir, "check . -o sarif", "").out.contains("artifactChanges"));
        assert_eq!(run_in(&dir, "check --fix --unsafe-fixes --strict .", "").code, 0);
        assert!(read(&dir.join("values.yaml")).contains(guess));
    }
}

#[test]
fn a_fix_that_breaks_another_overlay_is_not_made_even_if_that_is_no_argument() {
    let base = RUNNERS.replace("wrok", "work").replace("          limits:\n            memory: 4Gi\n", "");
    let renames = "resources: [../base]\npatches:\n- target: {kind: AutoscalingRunnerSet}\n  \
                   patch: '[{op: replace, path: /spec/template/spec/volumes/0/name, value: wrok}]'";
    let dir = folder(&[
        (".git/HEAD", ""),
        ("base/kustomization.yaml", "resources: [pool.yaml]"),
        ("base/pool.yaml", &base),
        ("dev/kustomization.yaml", "resources: [../base]"),
        ("prod/kustomization.yaml", renames),
        ("prod/values.yaml", &format!("{HEAD}minRunner: 1")),
    ]);
    let run = run_in(&dir, "check --fix --unsafe-fixes base prod", "");
    assert!(
        run.code == 1 && run.err.contains("would bring new findings") && !run.err.contains("pool.yaml: fixed"),
        "{}",
        run.err
    );
    assert_eq!(read(&dir.join("base/pool.yaml")), base);
    assert!(read(&dir.join("prod/values.yaml")).ends_with("minRunners: 1"), "a harmless fix beside it is made");
}

#[test]
fn what_sops_has_signed_and_what_lies_outside_the_repository_stay_as_they_are() {
    let (signed, values) = (r#"{"maxRunners": "3", "sops": {"mac": "ENC[a]"}}"#, format!("{HEAD}minRunner: 1"));
    let dir = folder(&[("repository/.git/HEAD", ""), ("repository/signed.json", signed), ("outside.yaml", &values)]);
    std::os::unix::fs::symlink("../outside.yaml", dir.join("repository/link.yaml")).unwrap();
    for arguments in ["repository", "repository/link.yaml"] {
        let run = run_in(&dir, &format!("check --fix --unsafe-fixes {arguments}"), "");
        assert!(run.err.contains("1 finding with a fix stayed"), "{}", run.err);
    }
    assert_eq!((read(&dir.join("repository/signed.json")).as_str(), read(&dir.join("outside.yaml"))), (signed, values));
}

#[test]
fn the_whole_run_is_bounded() {
    let dir = Scratch::new();
    let aliases = format!("a: &a {}\nb: [{}]", "x".repeat(70_000), ["*a"; 100].join(", "));
    for index in 0..8 {
        dir.write(&format!("{index}.yaml"), format!("{HEAD}x-{aliases}"));
    }
    let run = run_in(&dir, "check .", "");
    assert!(
        run.code == 2 && run.err.contains("all files together expand to more than the limit of 32 MiB"),
        "{}",
        run.err
    );
}
