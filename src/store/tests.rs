//! What the store keeps of objects, and what it adds from the order of their states.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Store;
use crate::config::Config;
use crate::model::kind::Kind;
use crate::model::observed::Container;
use crate::systems::{self, Objects, PoolKey};

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn put(store: &mut Store, kind: Kind, object: &Value, second: i64) {
    store.put(systems::observe(&Config::default(), kind, object).unwrap(), time(second));
}

fn metadata(name: &str, controller: Option<(Kind, &str)>) -> Value {
    let owners = controller.map(|(kind, name)| {
        json!([{"apiVersion": kind.api_version(), "kind": kind.name(), "name": name, "uid": name, "controller": true}])
    });
    json!({"namespace": "ci", "name": name, "uid": name, "creationTimestamp": time(0), "ownerReferences": owners})
}

fn pod(version: u8, state: &Value) -> Value {
    let mut metadata = metadata("runner", Some((Kind::EphemeralRunner, "runner")));
    let own =
        json!({"uid": "pod", "resourceVersion": version.to_string(), "labels": {"actions-ephemeral-runner": "True"}});
    json_patch::merge(&mut metadata, &own);
    let status = json!({"containerStatuses": [{"name": "runner", "state": state}]});
    json!({"metadata": metadata, "spec": {"containers": [{"name": "runner"}]}, "status": status})
}

fn event(name: &str, version: u8, stamps: [i64; 2]) -> Value {
    let metadata = json!({"name": name, "resourceVersion": version.to_string(), "creationTimestamp": time(10)});
    let [first, last] = stamps.map(time);
    json!({"metadata": metadata, "involvedObject": {"uid": "pod"}, "reason": name, "firstTimestamp": first, "lastTimestamp": last})
}

fn container(store: &Store) -> &Container {
    &store.pod("pod").unwrap().containers[0]
}

#[test]
fn a_change_has_the_time_of_our_sight_and_an_earlier_one_its_stamp_within_the_pods_life() {
    for (stamp, listed) in [(-3600, 0), (40, 40), (3600, 100)] {
        let running = json!({"running": {"startedAt": time(stamp)}});
        let mut store = Store::new(Arc::default());
        put(&mut store, Kind::Pod, &pod(2, &running), 100);
        assert_eq!(container(&store).running_since(), Some(time(listed)));

        let mut store = Store::new(Arc::default());
        put(&mut store, Kind::Pod, &pod(1, &Value::Null), 0);
        put(&mut store, Kind::Pod, &pod(2, &running), 20);
        put(&mut store, Kind::Pod, &pod(3, &running), 30);
        put(&mut store, Kind::Pod, &pod(1, &Value::Null), 40);
        assert_eq!(container(&store).running_since(), Some(time(20)), "an older state changes nothing");
    }
}

#[test]
fn events_wait_for_their_pod_keep_the_order_of_their_writes_and_are_on_the_api_servers_clock() {
    let mut store = Store::new(Arc::default());
    put(&mut store, Kind::Event, &event("Failed", 9, [-3600, -3570]), 50);
    put(&mut store, Kind::Pod, &pod(1, &Value::Null), 50);
    put(&mut store, Kind::Event, &event("Pulling", 5, [3600, 9000]), 50);
    let events: Vec<_> = store.events("pod").iter().map(|it| (it.reason.as_str(), it.first, it.last)).collect();
    assert_eq!(events, [("Pulling", time(10), time(50)), ("Failed", time(10), time(40))]);
    (10..40).for_each(|version| put(&mut store, Kind::Event, &event(&format!("e{version}"), version, [0, 0]), 50));
    assert_eq!(store.events("pod").len(), 16);
}

#[test]
fn a_pod_finds_its_pool_when_its_owners_come_and_stays_there_a_moment_after_it_has_gone() {
    let mut store = Store::new(Arc::default());
    let key = PoolKey { namespace: "ci".into(), name: "linux".into() };
    put(&mut store, Kind::Pod, &pod(1, &Value::Null), 0);
    for (kind, name, controller) in [
        (Kind::EphemeralRunner, "runner", Some((Kind::EphemeralRunnerSet, "set"))),
        (Kind::EphemeralRunnerSet, "set", Some((Kind::AutoscalingRunnerSet, "linux"))),
        (Kind::AutoscalingRunnerSet, "linux", None),
    ] {
        put(&mut store, kind, &json!({"metadata": metadata(name, controller)}), 1);
    }
    assert!(store.take_changed().iter().any(|changed| **changed == key));
    assert_eq!(store.snapshot(&key).unwrap().pods.len(), 1);

    store.remove("pod", time(5));
    assert_eq!(store.owner("runner").unwrap().pod_left.get(), Some(time(5)));
    assert!(!store.expire(&key, time(14)) && store.snapshot(&key).unwrap().departed.len() == 1);
    assert!(store.expire(&key, time(15)) && store.snapshot(&key).unwrap().departed.is_empty());
}

#[test]
fn a_changed_template_is_known_by_its_fields_and_never_by_their_values() {
    let mut store = Store::new(Arc::default());
    for (second, token, cpu) in [(0, "old", json!(1)), (60, "hunter2", json!("1000m"))] {
        let runner = json!({"name": "runner", "env": [{"name": "TOKEN", "value": token}], "resources": {"limits": {"cpu": cpu}}});
        let pool =
            json!({"metadata": metadata("linux", None), "spec": {"template": {"spec": {"containers": [runner]}}}});
        put(&mut store, Kind::AutoscalingRunnerSet, &pool, second);
    }
    let pool = store.owner("linux").unwrap();
    let change = pool.pool.as_ref().unwrap().template_change.as_ref().unwrap();
    assert_eq!((change.at, change.fields.join(",").as_str()), (time(60), "containers[runner].env"));
    assert!(!format!("{pool:?}").contains("hunter2"));
}
