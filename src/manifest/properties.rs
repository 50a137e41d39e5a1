//! Seeded property tests of the whole reader.

use serde_json::{Value, json};

use super::{Source, documents, fields, objects};

const SAMPLES: [&str; 3] = [
    include_str!("../../tests/data/check/runners.yaml"),
    include_str!("../../tests/data/check/every-kind.yaml"),
    r#"{"apiVersion": "v1", "kind": "PodList", "items": [{"spec": {"containers": [{"name": "é", "x": 1e3}]}}]}"#,
];

const SCRAPS: [&str; 36] = [
    "\n",
    "\r",
    "\t",
    " ",
    "  ",
    "- ",
    ": ",
    "? ",
    "#",
    "[",
    "]",
    "{",
    "}",
    "{{",
    "}}",
    ",",
    "\"",
    "'",
    "\\",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!",
    "|",
    ">-",
    "\n---\n",
    "\n...\n",
    "\n%YAML 1.1\n",
    "é",
    "😀",
    "\u{feff}",
    "\u{85}",
    "\u{1b}",
    "0x",
    "~",
];

/// Does all that `check` does with a file, and counts the objects.
fn read(bytes: &[u8]) -> usize {
    let Ok(source) = Source::decode(bytes) else { return 0 };
    let (mut count, mut spans) = (0, Vec::new());
    for object in objects(&source) {
        match object {
            Ok(object) => {
                count += 1;
                for (finding, span) in fields::check(&object) {
                    spans.extend([span, object.root.locate(&finding.field)]);
                }
            }
            Err(problem) => spans.push(problem.span),
        }
    }
    for span in spans {
        let (line, underline) = source.place(&span).excerpt.unwrap();
        assert!(line.get(underline).is_some() && !line.contains(crate::model::text::is_hidden), "{line:?}");
    }
    count
}

#[test]
fn damaged_files_never_cause_a_panic() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut objects = 0;
    for _ in 0..2000 {
        let mut bytes = random.choice(SAMPLES).unwrap().as_bytes().to_vec();
        for _ in 0..random.usize(1..8) {
            let at = random.usize(..=bytes.len());
            let end = bytes.len().min(at + random.usize(..12));
            match random.u8(..10) {
                0 => bytes.truncate(at),
                1 => bytes.insert(at, random.u8(..)),
                2 => _ = bytes.drain(at..end),
                _ => _ = bytes.splice(at..at, random.choice(SCRAPS).unwrap().bytes()),
            }
        }
        objects += read(&bytes);
    }
    assert!(objects > 2000, "the damage leaves too little to read: {objects}");
}

#[test]
fn scraps_of_syntax_never_cause_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..12)).map(|_| random.choice(SCRAPS).unwrap()).collect();
        assert_eq!(read(text.as_bytes()), 0, "{text:?}");
    }
}

fn any_json(random: &mut fastrand::Rng, depth: usize) -> Value {
    let text = |random: &mut fastrand::Rng| -> String {
        (0..random.usize(..4)).map(|_| random.choice(SCRAPS).unwrap()).collect()
    };
    match random.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => random.choice([json!(null), json!(true), json!(-0.25), json!("<<"), json!("yes")]).unwrap(),
        1 => random.i64(..).into(),
        2 | 3 => text(random).into(),
        4 => (0..random.usize(..4)).map(|_| any_json(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), any_json(random, depth - 1))).collect(),
    }
}

#[test]
fn json_reads_back_as_it_was_written() {
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..2000 {
        let value = json!({"a": any_json(&mut random, 4)});
        for text in [format!("{value}"), format!("{value:#}")] {
            assert_eq!(documents::read(&text).next().unwrap().unwrap().to_value(), value, "{text}");
        }
    }
}
