//! The properties, on seeded damage to every fixture.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

const WORDS: [&str; 20] = [
    "",
    "runner",
    "docker",
    "work",
    "listener",
    "Always",
    "OnFailure",
    "kubernetes",
    "true",
    "0",
    "512m",
    "$(a)",
    "/",
    "..",
    "a.b/c",
    "[0]",
    "~1",
    " “é” ",
    "\u{1b}\n",
    "😀",
];

/// Keys that steer the decision and that few fixtures have.
const KEYS: [&str; 16] = [
    "spec",
    "metadata",
    "labels",
    "annotations",
    "template",
    "restartPolicy",
    "containers",
    "volumes",
    "volumeMounts",
    "securityContext",
    "containerMode",
    "volumeSizeLimit",
    "listenerTemplate",
    "podFailurePolicy",
    "runner-gate.io/restart-policy",
    "runner-gate.io/ignore",
];

fn fixtures() -> Vec<Value> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap();
    let paths: BTreeSet<_> = folder.map(|entry| entry.unwrap().path()).collect();
    let reviews = paths.into_iter().filter(|path| path.extension().is_some_and(|end| end == "json"));
    reviews.map(|path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()).collect()
}

/// A value somewhere inside `value`, or that value itself.
fn somewhere<'a>(random: &mut Rng, value: &'a mut Value) -> &'a mut Value {
    let children = value.as_array().map(Vec::len).or(value.as_object().map(serde_json::Map::len)).unwrap_or(0);
    if children == 0 || random.u8(..8) == 0 {
        return value;
    }
    let child = if value.is_array() {
        &mut value[random.usize(..children)]
    } else if value.get("spec").is_some() && random.u8(..4) > 0 {
        &mut value["spec"]
    } else {
        value.as_object_mut().unwrap().values_mut().nth(random.usize(..children)).unwrap()
    };
    somewhere(random, child)
}

fn damage(random: &mut Rng, object: &mut Value, donors: &mut [Value]) {
    let scrap = match random.u8(..4) {
        0 => {
            let odd = json!([null, {}, [], [null], [{}], [[]], true, false, 0, -1, 0.5, i64::MIN, i32::MAX, u64::MAX]);
            random.choice(odd.as_array().unwrap()).unwrap().clone()
        }
        1 => {
            let donor = &mut donors[random.usize(..donors.len())]["request"]["object"];
            somewhere(random, donor).clone()
        }
        _ => random.choice(WORDS).unwrap().repeat(random.choice([1, 1, 1, 70]).unwrap()).into(),
    };
    match (somewhere(random, object), random.u8(..4)) {
        (Value::Object(fields), 0) => fields.retain(|_, _| random.bool()),
        (Value::Object(fields), 1) => _ = fields.insert(random.choice(WORDS).unwrap().to_owned(), scrap),
        (Value::Object(fields), 2) => _ = fields.insert(random.choice(KEYS).unwrap().to_owned(), scrap),
        (Value::Array(items), 0 | 1) => items.extend(items.clone()),
        (place, _) => *place = scrap,
    }
}

#[test]
fn damaged_objects_of_every_kind_keep_the_properties() {
    let (mut random, mut donors) = (Rng::with_seed(1), fixtures());
    let configs = ["{}", "{restartPolicy: OnFailure}"].map(|yaml| Config::parse(yaml).unwrap());
    let (mut denied, mut patched) = (BTreeSet::new(), BTreeSet::new());
    for fixture in fixtures() {
        let kind = fixture["request"]["kind"]["kind"].as_str().unwrap().to_owned();
        for _ in 0..100 {
            let mut damaged = fixture.clone();
            for _ in 0..random.usize(1..4) {
                damage(&mut random, &mut damaged["request"]["object"], &mut donors);
            }
            // The kind goes first, as the API server puts it, so that a Pod takes the one-pass route.
            let body = format!(r#"{{"of":"{kind}",{}"#, &damaged.to_string()[1..]);
            if let Some((outcome, has_patch)) = review(body.as_bytes(), random.choice(&configs).unwrap()) {
                denied.extend((outcome == Outcome::Denied).then(|| kind.clone()));
                patched.extend(has_patch.then(|| kind.clone()));
            }
        }
    }
    assert_eq!(denied.len(), 11, "each admitted kind should be reached: {denied:?}");
    assert_eq!(Vec::from_iter(patched), ["AutoscalingRunnerSet", "EphemeralRunner", "Job", "Pod"]);
}

#[test]
fn damaged_bytes_keep_the_properties() {
    let (mut random, config, fixtures) = (Rng::with_seed(2), Config::default(), fixtures());
    let mut reviews = 0;
    for _ in 0..3000 {
        let mut body = random.choice(&fixtures).unwrap().to_string().into_bytes();
        let at = random.usize(..body.len());
        match random.u8(..4) {
            0 => body.truncate(at),
            1 => body[at] = random.u8(..),
            2 => _ = body.drain(at..body.len().min(at + random.usize(..20))),
            _ => _ = body.splice(at..at, random.choice(["\\ud800", "1e999", "é", "\"", "["]).unwrap().bytes()),
        }
        reviews += usize::from(review(&body, &config).is_some());
    }
    assert!(reviews > 300, "the damage leaves too few reviews: {reviews}");
}

/// How many of 20,000 strings of these scraps are valid.
fn valid(scraps: &[&str], property: fn(&str) -> bool) -> usize {
    let mut random = Rng::with_seed(3);
    let mut text = || (0..random.usize(..6)).map(|_| *random.choice(scraps).unwrap()).collect::<String>();
    (0..20_000).filter(|_| property(&text())).count()
}

#[test]
fn quantities_keep_the_properties() {
    let long = "9".repeat(45);
    let scraps = ["0", "1", "512", "2147483647", &long, ".", "+", "-", "e", "E", "m", "n", "Gi", "Ei", " ", "é"];
    assert!(valid(&scraps, quantity) > 2000);
}

#[test]
fn image_references_keep_the_properties() {
    let (hex, digest) = ("a".repeat(64), format!("@sha256:{:064}", 0));
    let scraps =
        ["a", "A", "5000", "localhost", "a.io/", "[::1]", "/", ":", "@", ".", "_", "-", "é", "\n", &hex, &digest];
    assert!(valid(&scraps, image_reference) > 1000);
}
