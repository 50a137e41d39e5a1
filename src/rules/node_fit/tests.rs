use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::model::json::Json;
use crate::model::pod;
use crate::rules::testing::{spec, yaml};

fn node(name: &str, labels: &str, taints: &str) -> Candidate {
    let status = "status: {allocatable: {cpu: 3920m, memory: 16Gi}}";
    Candidate::node(&yaml(&format!(
        "{{metadata: {{name: {name}, labels: {{{labels}}}}}, spec: {{taints: [{taints}]}}, {status}}}"
    )))
}

fn pool(fields: &str) -> Option<Candidate> {
    let template = format!("{{metadata: {{labels: {{team: builds}}}}, spec: {{{fields}}}}}");
    Candidate::node_pool(&yaml(&format!(
        "{{metadata: {{name: ci}}, spec: {{limits: {{cpu: 32}}, template: {template}}}}}"
    )))
}

/// The finding for a pod with these `spec` fields, after a dry run unless only files are known.
fn judge(fields: &str, sight: Sight, candidates: Vec<Candidate>) -> Option<String> {
    let pod: Pod = pod::parse(&spec(fields)).unwrap();
    let capacity = Capacity { candidates: candidates.into_iter().map(Arc::new).collect(), sight };
    check(&pod, (sight != Sight::Files).then_some(&pod), &capacity, Some(34)).map(|finding| finding.to_string())
}

const TAINTED: &str = "taints: [{key: ci, effect: NoSchedule}]";
const LARGE: &str = "containers: [{name: runner, resources: {limits: {cpu: 64}}}]";

#[test]
fn it_says_which_constraint_rules_out_which() {
    let cluster = || vec![node("a", "", ""), node("b", "", ""), pool(TAINTED).unwrap()];
    assert_eq!(
        judge("nodeSelector: {team: builds}", Sight::Complete, cluster()).unwrap(),
        "spec.tolerations: no node can take the pod: the taint ci:NoSchedule rules out NodePool ci, \
         team=builds rules out node a and 1 more; tolerate \"ci\" [cluster/no-node-fits]"
    );
    let large = judge(&format!("{LARGE}, tolerations: [{{operator: Exists}}]"), Sight::Complete, cluster()).unwrap();
    assert!(large.starts_with("spec.containers[0].resources.limits.cpu: "), "{large}");
    assert!(large.contains("the request for 64 cpu rules out node a and 2 more"), "{large}");
}

#[test]
fn beside_another_autoscaler_only_a_near_miss_counts() {
    let beside = |fields| judge(fields, Sight::OtherAutoscaler, vec![node("a", "node-pool: ci-large", "")]);
    assert!(beside("nodeSelector: {node-pool: ci-lagre}").unwrap().contains("did you mean \"ci-large\"?"));
    assert!(beside("nodeSelector: {nodepool: ci-large}").unwrap().contains("did you mean \"node-pool\"?"));
    let either = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: \
                  [{matchExpressions: [{key: node-pool, operator: In, values: [ci-lagre, gpu]}]}]}}}";
    for fields in ["nodeSelector: {node-pool: ci-xlarge}", "nodeSelector: {gpu: a100}", LARGE, either] {
        assert_eq!(beside(fields), None, "{fields}");
    }
}

#[test]
fn among_files_the_pod_must_be_meant_for_the_node_pool() {
    let beside = |fields| judge(fields, Sight::Files, vec![pool(TAINTED).unwrap()]);
    for fields in ["nodeSelector: {team: builds}", "nodeSelector: {karpenter.sh/nodepool: ci, disk: ssd}"] {
        assert!(beside(fields).unwrap().contains("rules out NodePool ci"), "{fields}");
    }
    for fields in ["", "nodeSelector: {team: web}", "nodeSelector: {team: builds}, runtimeClassName: kata"] {
        assert_eq!(beside(fields), None, "{fields}");
    }
    assert!(pool("taints: [{key: '${TAINT}', effect: NoSchedule}]").is_none());
}

#[test]
fn what_passes_or_cannot_be_seen_is_no_obstacle() {
    let cordoned = "{key: node.kubernetes.io/unschedulable, effect: NoSchedule}, {key: a, effect: PreferNoSchedule}";
    assert_eq!(judge("", Sight::Complete, vec![node("a", "", cordoned)]), None);
    let provided = "nodeSelector: {karpenter.k8s.aws/instance-family: c7g, kubernetes.io/arch: arm64}";
    assert_eq!(judge(provided, Sight::Complete, vec![pool("").unwrap()]), None);
    let tainted = || vec![node("a", "", "{key: a, effect: NoSchedule}")];
    assert!(judge("", Sight::Complete, tainted()).is_some());
    for fields in ["schedulerName: other", "schedulingGates: [{name: a}]", "nodeSelector: {a: '${POOL}'}"] {
        assert_eq!(judge(fields, Sight::Complete, tainted()), None, "{fields}");
    }
    let without_dry_run = Capacity::of_cluster(tainted(), Vec::new(), false);
    assert_eq!(check(&pod::parse(&spec("")).unwrap(), None, &without_dry_run, None), None);
}

/// `tests/controllers/node_fit.py` wrote these. Each line has a set of Nodes and NodePools, and pods with whether they were placed.
#[test]
fn no_pod_that_the_real_scheduler_or_karpenter_placed_is_warned_of() {
    let (mut unplaced, mut caught) = (0, 0);
    for line in include_str!("../../../tests/data/node-fit-verdicts.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let nodes = case["nodes"].items().iter().map(Candidate::node).collect();
        let pools = case["nodePools"].items().iter().map(|pool| Candidate::node_pool(pool).unwrap()).collect();
        let capacity = Capacity::of_cluster(nodes, pools, false);
        for verdict in case["pods"].items() {
            let pod: Pod = pod::parse(&json!({"spec": verdict["spec"]})).unwrap();
            let finding = check(&pod, Some(&pod), &capacity, Some(34));
            if verdict["placed"] == true {
                assert_eq!(finding, None, "{verdict}");
            } else {
                unplaced += 1;
                caught += usize::from(finding.is_some());
            }
        }
    }
    assert!(unplaced > 100 && caught * 100 >= unplaced * 90, "{caught} of {unplaced}");
}
