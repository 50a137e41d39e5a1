//! Seeded edits to the pods in `tests/data/seed-pods.yaml`.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{documents, items, project_path, read};

const NUMBERS: &[i64] = &[
    -1,
    0,
    1,
    2,
    20,
    21,
    30,
    31,
    80,
    81,
    100,
    101,
    255,
    256,
    511,
    512,
    599,
    600,
    8080,
    8081,
    65535,
    65536,
    (1 << 31) - 1,
    1 << 31,
    1 << 32,
    (1 << 32) + 1,
];

/// A value in a pod.
struct Place {
    pointer: String,
    /// The key that holds it, or that holds its list.
    key: String,
    value: Value,
}

pub struct Variations {
    pub seeds: Vec<Value>,
    /// By key: what the seeds hold there.
    seen: BTreeMap<String, Vec<Value>>,
    /// By key: values from `tests/data/edge-values.yaml`.
    edges: BTreeMap<String, Vec<Value>>,
}

fn places(value: &Value, pointer: &str, key: &str, found: &mut Vec<Place>) {
    let children: Vec<(String, &str, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, child)| (key.replace('/', "~1"), key.as_str(), child)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(index, child)| (index.to_string(), key, child)).collect(),
        _ => Vec::new(),
    };
    for (step, key, child) in children {
        let pointer = format!("{pointer}/{step}");
        places(child, &pointer, key, found);
        // What fits one kind of container, probe or hook is worth trying in the others.
        let key = match key {
            "initContainers" => "containers",
            "livenessProbe" | "readinessProbe" | "startupProbe" | "postStart" | "preStop" => "action",
            key => key,
        };
        found.push(Place { pointer, key: key.to_owned(), value: child.clone() });
    }
}

fn places_in(pod: &Value) -> Vec<Place> {
    let mut found = Vec::new();
    places(pod, "", "", &mut found);
    found
}

impl Variations {
    pub fn load() -> Self {
        let seeds = documents(&read(&project_path("tests/data/seed-pods.yaml")));
        let (mut seen, mut edges) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for place in seeds.iter().flat_map(places_in) {
            seen.entry(place.key).or_default().push(place.value);
        }
        for (keys, values) in documents(&read(&project_path("tests/data/edge-values.yaml")))[0].as_object().unwrap() {
            for key in keys.split(' ') {
                edges.entry(key.to_owned()).or_default().extend_from_slice(items(values));
            }
        }
        Self { seeds, seen, edges }
    }

    /// One edit to `pod`, as a JSON Patch operation.
    pub fn edit(&self, rng: &mut Rng, pod: &Value) -> Value {
        let places = places_in(pod);
        loop {
            let place = rng.choice(&places).unwrap();
            // A pod without a name is refused, but a template needs none.
            let is_root = matches!(place.pointer.as_str(), "/metadata" | "/spec");
            let edit = match rng.u8(..10) {
                _ if is_root => self.graft(rng, place),
                0 => Some(json!({"op": "remove", "path": place.pointer})),
                _ => self.change(rng, place),
            };
            if let Some(edit) = edit {
                return edit;
            }
        }
    }

    fn change(&self, rng: &mut Rng, place: &Place) -> Option<Value> {
        let value = match (&place.value, rng.u8(..10)) {
            (Value::Bool(value), _) => json!(!value),
            (Value::Number(_), _) => json!(rng.choice(NUMBERS)),
            (Value::String(_), 0..2) => self.like(rng, place)?,
            (Value::String(_), _) => self.edge(rng, &place.key),
            (Value::Array(_), 0) => json!([]),
            (Value::Array(list), 1) if list.first()?.is_string() => {
                json!(vec![&list[0]; rng.choice([3, 4, 8, 9, 32, 33])?])
            }
            (Value::Array(_), _) => {
                let donor = self.like(rng, place)?;
                let item = rng.choice(items(&donor))?;
                return Some(json!({"op": "add", "path": format!("{}/-", place.pointer), "value": item}));
            }
            (Value::Object(_), 0) => json!({}),
            (Value::Object(map), 1..6) if self.edges.contains_key(&place.key) || place.key == "nodeSelector" => {
                let from = format!("{}/{}", place.pointer, rng.choice(map.keys())?.replace('/', "~1"));
                let to = format!("{}/{}", place.pointer, self.edge(rng, &place.key).as_str()?.replace('/', "~1"));
                return Some(json!({"op": rng.choice(["move", "copy"]), "from": from, "path": to}));
            }
            _ => return self.graft(rng, place),
        };
        Some(json!({"op": "replace", "path": place.pointer, "value": value}))
    }

    /// Adds a field that some seed has in a map of the same name.
    fn graft(&self, rng: &mut Rng, place: &Place) -> Option<Value> {
        let donor = self.like(rng, place)?;
        let (key, value) = rng.choice(donor.as_object()?)?;
        Some(json!({"op": "add", "path": format!("{}/{}", place.pointer, key.replace('/', "~1")), "value": value}))
    }

    /// A value of the same type that some seed has under the same key.
    fn like(&self, rng: &mut Rng, place: &Place) -> Option<Value> {
        let same_type = |value: &&Value| std::mem::discriminant(*value) == std::mem::discriminant(&place.value);
        rng.choice(self.seen.get(&place.key)?.iter().filter(same_type).collect::<Vec<_>>()).cloned()
    }

    fn edge(&self, rng: &mut Rng, key: &str) -> Value {
        let own = self.edges.get(key).filter(|_| rng.u8(..4) > 0 && (key != "name" || rng.u8(..3) == 0));
        rng.choice(own.unwrap_or(&self.edges["any"])).unwrap().clone()
    }
}
