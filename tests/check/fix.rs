//! `--fix`, `--diff` and the fixes in SARIF.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::releases::RELEASE;
use super::{Scratch, folder, run, run_in};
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
