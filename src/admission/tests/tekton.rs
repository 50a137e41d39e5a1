//! Tekton's pod templates and steps.

use super::*;

fn judged(kind: Kind, object: &str) -> Vec<String> {
    graded(&request(kind, yaml(object)).findings(&Config::default()))
}

#[test]
fn variables_are_never_judged() {
    let run = "spec: {taskRunSpecs: [{podTemplate: {dnsPolicy: $(params.a), nodeSelector: {$(params.b): c, d: 'e f'}, env: [{value: $(params.c)}]}}]}";
    assert_eq!(
        found(Kind::PipelineRun, run),
        [
            "api/env spec.taskRunSpecs[0].podTemplate.env[0].name",
            "api/node-selection spec.taskRunSpecs[0].podTemplate.nodeSelector.d"
        ]
    );
    let task = "spec: {steps: [{image: $(params.Image), workingDir: src, volumeMounts: [{name: $(workspaces.a.volume), mountPath: /a}], \
                computeResources: {limits: {memory: $(params.memory)}}}, {ref: {name: action}}], volumes: [{name: $(params.b)}]}";
    assert_eq!(judged(Kind::Task, task), [""; 0]);
}

#[test]
fn a_steps_fault_is_found_wherever_the_task_is_written() {
    let task = "{steps: [{image: a}], sidecars: [{image: localhost/Acme/b}]}";
    let pipeline = format!("{{tasks: [{{taskRef: {{name: a}}}}], finally: [{{taskSpec: {task}}}]}}");
    for (kind, spec, path) in [
        (Kind::Task, task.to_owned(), "spec"),
        (Kind::TaskRun, format!("{{taskSpec: {task}}}"), "spec.taskSpec"),
        (Kind::Pipeline, pipeline.clone(), "spec.finally[0].taskSpec"),
        (Kind::PipelineRun, format!("{{pipelineSpec: {pipeline}}}"), "spec.pipelineSpec.finally[0].taskSpec"),
    ] {
        assert_eq!(
            judged(kind, &format!("spec: {spec}")),
            [format!("error node/image-reference {path}.sidecars[0].image")]
        );
    }
}

#[test]
fn resources_are_judged_in_both_spellings_unless_they_are_replaced() {
    for key in ["computeResources", "resources"] {
        let small = format!("{key}: {{limits: {{memory: 512m}}}}");
        let run = |more: &str, task: &str| judged(Kind::TaskRun, &format!("spec: {{taskSpec: {{{task}}}, {more}}}"));
        let error = |place: &str| [format!("error node/memory-too-small spec.taskSpec.{place}.{key}.limits.memory")];
        assert_eq!(run("", &format!("steps: [{{{small}}}]")), error("steps[0]"));
        assert_eq!(run("", &format!("stepTemplate: {{{small}}}, steps: [{{}}]")), error("stepTemplate"));
        assert_eq!(
            run("", &format!("stepTemplate: {{{small}}}, steps: [{{{key}: {{limits: {{memory: 1Gi}}}}}}]")),
            [""; 0]
        );
        assert_eq!(run("stepSpecs: [{name: a}]", &format!("steps: [{{{small}}}]")), [""; 0]);
    }
}

#[test]
fn a_task_that_the_pipeline_can_do_without_only_warns() {
    for guard in [
        "onError: continue",
        "when: [{input: a, operator: in, values: [b]}]",
        "params: [{value: $(tasks.a.results.b)}]",
    ] {
        let run = format!("spec: {{pipelineSpec: {{tasks: [{{{guard}, taskSpec: {{steps: [{{image: A}}]}}}}]}}}}");
        assert_eq!(
            judged(Kind::PipelineRun, &run),
            ["warning node/image-reference spec.pipelineSpec.tasks[0].taskSpec.steps[0].image"]
        );
    }
}

#[test]
fn a_run_may_supply_a_volume() {
    let task = |name: &str| {
        format!("{{steps: [{{volumeMounts: [{{name: {name}, mountPath: /a}}]}}], volumes: [{{name: cache}}]}}")
    };
    assert_eq!(judged(Kind::Task, &format!("spec: {}", task("supplied"))), [""; 0]);
    assert_eq!(
        judged(Kind::Task, &format!("spec: {}", task("cahce"))),
        ["warning api/volume-mount spec.steps[0].volumeMounts[0].name"]
    );
    let run = |volume: &str| {
        format!("spec: {{podTemplate: {{volumes: [{{name: {volume}}}]}}, taskSpec: {}}}", task("supplied"))
    };
    assert_eq!(judged(Kind::TaskRun, &run("supplied")), [""; 0]);
    assert_eq!(
        judged(Kind::TaskRun, &run("other")),
        ["warning api/volume-mount spec.taskSpec.steps[0].volumeMounts[0].name"]
    );
}

#[test]
fn a_tasks_config_map_is_looked_up() {
    let run =
        request(Kind::TaskRun, yaml("spec: {taskSpec: {steps: [{}], volumes: [{name: v, configMap: {name: nope}}]}}"));
    assert_eq!(
        places(&with_lookups(&run, |_| Some(Vec::new()))),
        ["cluster/config-map spec.taskSpec.volumes[0].configMap.name"]
    );
}
