//! The small repositories in `tests/data/check/repos`, each with its right answer in `expected.tsv`.

use std::path::Path;
use std::process::Command;

use super::{Scratch, run_in};
use crate::support::{items, project_path, read, text};

fn contents(folder: &Path) -> Vec<u8> {
    Command::new("sh").args(["-c", "find * -type f | sort | xargs cat"]).current_dir(folder).output().unwrap().stdout
}

/// Whether `check` gives the `expected` kind of answer, and all that it said.
fn is_right(case: &Path, expected: &str, pattern: &str) -> (bool, String) {
    let dir = Scratch::new();
    dir.write(".git/HEAD", "");
    assert!(Command::new("cp").arg("-r").arg(case.join(".")).arg(dir.path()).status().unwrap().success());
    let run = run_in(&dir, if expected == "unchanged" { "check . -o json --fix" } else { "check . -o json" }, "");
    let report = run.json();
    let (findings, unread) = (items(&report["findings"]), items(&report["unread"]));
    let matching = || findings.iter().filter(|found| found.to_string().contains(&pattern.replace('\\', "")));
    let is_right = match expected {
        "finding" => matching().next().is_some(),
        "error" => matching().any(|found| text(&found["severity"]) == "error"),
        "seen" => matching().next().is_some() || (!unread.is_empty() && run_in(&dir, "check . --strict", "").code == 1),
        "clean" => findings.is_empty() && run.code == 0,
        "quiet" => findings.is_empty() && unread.is_empty() && run.code == 0,
        "unchanged" => !findings.is_empty() && contents(dir.path()) == contents(case),
        other => panic!("{other} is no kind of answer"),
    };
    (is_right, run.out)
}

#[test]
fn each_repository_gets_its_answer() {
    let folder = project_path("tests/data/check/repos");
    let table = read(&folder.join("expected.tsv"));
    let wrong = table.lines().skip(1).filter_map(|line| {
        let [case, expected, pattern, why] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (is_right, said) = is_right(&folder.join(case), expected, pattern);
        (!is_right).then(|| format!("{case}: {why}\n{said}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
    assert_eq!(
        table.lines().count() - 1,
        folder.read_dir().unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir()).count()
    );
}
