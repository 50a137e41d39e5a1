//! `runner-gate check`, `rules` and `completions`, as a user runs them.

mod fix;
mod kustomize;
mod neighbours;
mod registry;
mod releases;
mod repositories;
mod unread;
mod values;

use serde_json::{Value, json};

use crate::support::{self, Gate, Scratch, items, project_path, read, text};

const RUNNERS: &str = include_str!("../data/check/runners.yaml");
const EVERY_KIND: &str = include_str!("../data/check/every-kind.yaml");
const FINDINGS: [&str; 2] = ["16:11 warning api/unknown-field", "19:21 error api/volume-mount"];

struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }

    fn findings(&self) -> Vec<String> {
        let line = |f: &Value| format!("{}:{} {} {}", f["line"], f["column"], text(&f["severity"]), text(&f["rule"]));
        items(&self.json()["findings"]).iter().map(line).collect()
    }

    /// Each finding as `file:line rule`, with a `!` for an error.
    fn places(&self) -> Vec<String> {
        let mark = |found: &Value| if found["severity"] == "error" { "!" } else { "" };
        let place = |f: &Value| format!("{}:{} {}{}", text(&f["file"]), f["line"], text(&f["rule"]), mark(f));
        items(&self.json()["findings"]).iter().map(place).collect()
    }

    fn unread(&self) -> Vec<String> {
        items(&self.json()["unread"]).iter().map(|unread| text(&unread["file"]).to_owned()).collect()
    }

    fn counts(&self) -> (u64, u64) {
        (self.json()["checked"].as_u64().unwrap(), self.json()["skipped"].as_u64().unwrap())
    }
}

fn run_in(dir: &Scratch, arguments: &str, stdin: impl AsRef<[u8]>) -> Run {
    let stdin = std::fs::File::open(dir.write(".stdin", stdin)).unwrap();
    let output = Gate::command(dir.path()).args(arguments.split(' ')).stdin(stdin).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code().unwrap(), out, err }
}

fn folder(files: &[(&str, &str)]) -> Scratch {
    let dir = Scratch::new();
    for (name, content) in files {
        dir.write(name, content.strip_prefix('\n').unwrap_or(content));
    }
    dir
}

/// Checks a folder with these files, each without a line break at its very start.
fn check_folder(files: &[(&str, &str)]) -> Run {
    run_in(&folder(files), "check . -o json", "")
}

fn run(arguments: &str, stdin: impl AsRef<[u8]>) -> Run {
    run_in(&Scratch::new(), arguments, stdin)
}

fn check(stdin: impl AsRef<[u8]>) -> Run {
    run("check - -o json", stdin)
}

fn with_config(config: &str, stdin: &str) -> Run {
    let dir = Scratch::new();
    dir.write("gate.yaml", config);
    run_in(&dir, "check - -o json --config gate.yaml", stdin)
}

#[test]
fn prints_what_the_docs_show() {
    let dir = Scratch::new();
    dir.write("runners.yaml", RUNNERS);
    let run = run_in(&dir, "check runners.yaml", "");
    assert_eq!((run.code, run.err.as_str()), (1, ""));
    let page = read(&project_path("docs/check.md"));
    assert!(page.contains(&format!("$ runner-gate check runners.yaml\n{}```", run.out)), "{}", run.out);
    let report = run_in(&dir, "check runners.yaml -o json", "").json();
    for key in [&report, &report["findings"][0]].into_iter().flat_map(|map| map.as_object().unwrap().keys()) {
        assert!(page.contains(&format!("`{key}`")), "{key}");
    }
    let terraform = project_path("tests/data/check/repos/terraform-set");
    let output = Gate::command(&terraform).args(["check", "."]).output().unwrap();
    let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert!(page.contains(&format!("$ runner-gate check .\n{said}```")), "{said}");
}

#[test]
fn checks_every_kind_and_skips_the_rest() {
    let run = run("check --strict -", EVERY_KIND);
    assert_eq!((run.code, run.out.as_str()), (0, "Checked 11 objects and skipped 2: 0 errors, 0 warnings.\n"));
}

#[test]
fn warnings_fail_only_when_strict() {
    let warned = RUNNERS.replace("wrok", "work");
    assert_eq!((run("check -", &warned).code, run("check --strict -", &warned).code), (0, 1));
}

#[test]
fn checking_nothing_is_said_and_fails_when_strict() {
    let other = "{apiVersion: v1, kind: Service}";
    assert!(run("check -", other).err.contains("nothing was checked"));
    assert_eq!((run("check -", other).code, run("check --strict -", other).code), (0, 1));
}

#[test]
fn a_fraction_without_quotes_is_refused_by_arcs_crds_only() {
    let input = RUNNERS.replace("wrok", "work").replace("  limits:\n            memory: 4Gi", "    limits: {cpu: 0.5}");
    assert_eq!(check(input).findings(), ["16:27 error api/malformed"]);
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: b, resources: {limits: {cpu: 0.5}}}]}}";
    assert_eq!(check(pod).code, 0);
}

#[test]
fn tekton_v1beta1_has_its_own_fields() {
    let run = |version: &str| {
        format!(
            "apiVersion: tekton.dev/{version}\nkind: PipelineRun\nspec:\n  serviceAccountName: ci\n  pipelineSpec:\n    \
             tasks: [{{name: a, taskSpec: {{steps: [{{name: s, image: Bad}}]}}}}]"
        )
    };
    assert_eq!(check(run("v1beta1")).places(), ["<stdin>:6 node/image-reference!"]);
    assert_eq!(check(run("v1")).places(), ["<stdin>:4 api/unknown-field", "<stdin>:6 node/image-reference!"]);
}

#[test]
fn a_variable_in_a_manifest_is_no_error_and_hides_nothing() {
    let input =
        RUNNERS.replace("2.328.0", "${TAG}").replace("spec:\n  github", "spec:\n  maxRunners: ${MAX}\n  github");
    let run = check(input);
    assert_eq!(run.places(), ["<stdin>:17 api/unknown-field", "<stdin>:20 api/volume-mount!"]);
    assert!(run.err.contains("what depends on a ${variable} is not checked"));
}

#[test]
fn files_as_people_save_them_give_the_same_findings() {
    let windows = format!("\u{feff}{}", RUNNERS.replace('\n', "\r\n"));
    let saved: [Vec<u8>; 5] = [
        windows.clone().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        RUNNERS.replace('\n', " # note\n").trim_end().into(),
        [RUNNERS.as_bytes(), b"---\n# caf\xe9\n---\n"].concat(),
    ];
    for bytes in saved {
        assert_eq!(check(bytes).findings(), FINDINGS);
    }
}

#[test]
fn reads_lists_and_json_with_their_own_positions() {
    let object = support::documents(RUNNERS).remove(0);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object]});
    for input in [format!("{list:#}"), format!("{list}"), format!("{object}\n{list}")] {
        let report = check(&input).json();
        let error = items(&report["findings"]).iter().rfind(|found| found["severity"] == "error").unwrap();
        let [line, column] = ["line", "column"].map(|key| usize::try_from(error[key].as_u64().unwrap()).unwrap());
        assert!(input.lines().nth(line - 1).unwrap()[column - 1..].starts_with("\"wrok\""));
        assert!(run("check -", &input).out.contains(&format!("--> <stdin>:{line}:{column}\n")));
    }
}

#[test]
fn values_of_the_wrong_type_are_each_reported_once() {
    let input = RUNNERS.replace(
        "resources:\n          limits:\n            memory: 4Gi",
        "env:\n          - {name: A, value: yes}\n          - {name: B, value: 1}",
    );
    assert_eq!(check(input).findings(), ["16:30 error api/malformed", "17:30 error api/malformed"]);
}

#[test]
fn pods_and_jobs_are_checked_if_the_webhook_would_see_them() {
    let pod = |labels: &str| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: a, labels: {{{labels}}}}}, spec: {{containers: [{{name: runner, image: Bad}}]}}}}\n---\n"
        )
    };
    let pods =
        ["", "runner-gate.io/runner: 'false'", "runner-gate.io/runner: 'true'", "jenkins/label: x"].map(pod).concat();
    assert_eq!(check(&pods).counts(), (1, 3));
    assert_eq!(with_config("presets: [jenkins]", &pods).counts(), (2, 2));
    assert_eq!(check(pod("")).code, 1, "a Pod on its own needs no label");
    assert_eq!(check(pod("runner-gate.io/runner: true") + &pod("")).json()["findings"][0]["rule"], "api/malformed");
    assert_eq!(check("{apiVersion: batch/v1, kind: Job, spec: {template: 7}}").counts(), (0, 1));
}

#[test]
fn a_near_miss_of_a_kind_gets_a_note() {
    for (right, wrong) in
        [("AutoscalingRunnerSet", "AutoScalingRunnerSet"), ("v1alpha1", "v1"), ("github.com/v", "summerwind.dev/v")]
    {
        let run = check(RUNNERS.replace(right, wrong));
        assert_eq!(run.counts(), (0, 1));
        assert!(run.err.contains("what is checked is AutoscalingRunnerSet of actions.github.com/v1alpha1"), "{wrong}");
    }
    assert!(check("{apiVersion: v1, kind: Ｐｏｄ}").err.contains("holds a non-ASCII character (U+FF30)"));
    let review = "{apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {uid: a, operation: CREATE, kind: {kind: POD}}}";
    assert!(check(review).err.contains("skipped a review of \"POD\""));
}

#[test]
fn follows_the_webhooks_config_and_annotations() {
    let findings = |config| with_config(config, RUNNERS).findings();
    assert_eq!(findings("rules: {api/unknown-field: deny, api/volume-mount: off}"), ["16:11 error api/unknown-field"]);
    assert_eq!(findings("mode: warn"), FINDINGS.map(|found| found.replace("error", "warning")));
    assert_eq!(with_config("namespaces: [other]", RUNNERS).counts(), (0, 1));
    assert_eq!(with_config("systems: {scaleSets: false}", RUNNERS).counts(), (0, 1));
    let opted_out = format!("{RUNNERS}    metadata: {{annotations: {{runner-gate.io/ignore: api/unknown-field}}}}");
    assert_eq!(check(opted_out).findings(), FINDINGS[1..]);
}

#[test]
fn input_that_cannot_be_read_names_its_cause() {
    for (input, cause) in [
        (String::new(), "holds no Kubernetes objects"),
        ("# nothing\n---\n".into(), "holds no Kubernetes objects"),
        ("replicaCount: 1".into(), "--values"),
        (RUNNERS.replace("linux", "{{ .Release.Name }}"), "unrendered template"),
        (RUNNERS.replace("linux", "'{{ .Release.Name }}'"), "unrendered template"),
        (RUNNERS.replace("2.328.0", "{{ .Values.tag }}"), "unrendered template"),
        (RUNNERS.replace("kind:", "Kind:"), "has no kind"),
        (RUNNERS.replace("    spec:", "\tspec:"), "a tab"),
        ("{\"kind\": \"Pod\"".into(), "not valid JSON"),
        ("{apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {}}".into(), "missing field `uid`"),
        ("[".repeat(1000), "limit of 100 levels"),
        (" ".repeat((32 << 20) + 1), "limit of 32 MiB"),
    ] {
        let run = run("check -", input);
        assert!(run.code == 2 && run.err.contains(cause), "{cause}: {}", run.err);
    }
}

#[test]
fn one_unreadable_file_or_document_hides_nothing() {
    let dir = Scratch::new();
    dir.write("runners.yaml", format!("{RUNNERS}---\na: 'open"));
    let run = run_in(&dir, "check absent.yaml runners.yaml -o json", "");
    assert_eq!((run.code, run.findings()), (2, FINDINGS.map(String::from).to_vec()));
    let failures = &run.json()["failures"];
    assert_eq!((text(&failures[0]["file"]), &failures[1]["line"]), ("absent.yaml", &json!(25)));
}

#[test]
fn a_folder_may_hold_other_files() {
    let dir = Scratch::new();
    for folder in ["ci/deep", ".github", "empty"] {
        std::fs::create_dir_all(dir.join(folder)).unwrap();
    }
    std::os::unix::fs::symlink(dir.path(), dir.join("ci/loop.yaml")).unwrap();
    dir.write("ci/deep/runners.YML", RUNNERS);
    for (name, content) in [
        ("ci/values.yaml", "replicaCount: 1"),
        ("a.json", "// a"),
        ("t.yaml", "a: {{ b }}"),
        ("README.md", ": {"),
        (".github/a.yml", ": {"),
    ] {
        dir.write(name, content);
    }
    let run = run_in(&dir, "check . -o json", "");
    assert_eq!((run.code, run.counts()), (1, (1, 0)));
    assert_eq!(run.json()["findings"][0]["file"], "ci/deep/runners.YML");
    assert!(run.err.contains("skipped 3 files with templates or other tools' data: a.json, ci/values.yaml, t.yaml"));
    assert_eq!(run_in(&dir, "check empty", "").code, 2);
}

#[test]
fn writes_github_annotations_and_sarif() {
    let dir = Scratch::new();
    dir.write("a,b%.yaml", RUNNERS);
    let github = run_in(&dir, "check a,b%.yaml absent -o github", "").out;
    let lines: Vec<&str> = github.lines().collect();
    assert!(lines[1].starts_with(
        "::error file=a%2Cb%25.yaml,line=19,col=21,endColumn=25,title=api/volume-mount::a,b%25.yaml:19: "
    ));
    assert!(lines[2].starts_with("::error file=absent,title=runner-gate::absent: cannot read it"));
    let sarif = &run_in(&dir, "check a,b%.yaml absent -o sarif", "").json()["runs"][0];
    let place = json!({"artifactLocation": {"uri": "a%2Cb%25.yaml"}, "region": {"startLine": 19, "startColumn": 21, "endColumn": 25}});
    assert_eq!(sarif["results"][1]["locations"][0]["physicalLocation"], place);
    assert!(items(&sarif["tool"]["driver"]["rules"]).iter().any(|rule| rule["id"] == sarif["results"][1]["ruleId"]));
    assert_eq!(sarif["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn users_text_stays_text_in_every_output() {
    let hostile = "\"\\e[2J\\n::error::x ##[error]y \u{202e}\"";
    let input = RUNNERS.replace("wrok", hostile).replace("linux", hostile).replace("limits", hostile);
    let dir = Scratch::new();
    dir.write("a\n::error::\u{1b}[2J.yaml", format!("{input}---\na: \u{1b}]0;title\u{7}\n"));
    for format in ["text", "json", "sarif", "github"] {
        // With colour forced on, nothing strips escapes on the way out.
        let output =
            Gate::command(dir.path()).args(["check", ".", "-o", format]).env("CLICOLOR_FORCE", "1").output().unwrap();
        let all = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(all.contains("api/volume-mount") && all.contains("control character"), "{all}");
        assert_eq!(all.contains("\u{1b}[0m"), format != "github");
        for bad in ["\u{1b}[2J", "\u{1b}]", "\u{7}", "\u{202e}", "\n::error::", "##["] {
            assert!(!all.contains(bad), "{format} holds {bad:?}: {all}");
        }
    }
}

#[test]
fn secrets_and_values_files_are_not_quoted() {
    for input in ["kind: Secret\nstringData: {token: hunter2: x: y}", "githubConfigSecret: {token: hunter2"] {
        let run = run("check -", input);
        assert!(run.code == 2 && run.err.contains("<stdin>:") && !run.err.contains("hunter2"), "{}", run.err);
    }
}

/// `check` and the webhook, on each fixture's review and on the object in it.
#[test]
fn agrees_with_the_webhook_on_every_fixture() {
    let gate = Gate::dev("");
    let paths = std::fs::read_dir(project_path("tests/fixtures")).unwrap().map(|entry| entry.unwrap().path());
    let (mut allowed, mut denied) = (0, 0);
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
        let (body, name) = (read(&path), path.display());
        let reply = gate.https().send("POST", "/validate", "application/json", body.clone());
        if reply.code != 200 {
            assert_eq!(check(&body).code, 2, "{name}");
            continue;
        }
        let response = &reply.json["response"];
        let causes = items(&response["status"]["details"]["causes"]).iter();
        let errors = causes.map(|cause| format!("error {}: {}", text(&cause["field"]), text(&cause["message"])));
        let warnings = items(&response["warnings"]).iter().map(|warning| format!("warning {}", text(warning)));
        let mut expected: Vec<String> = errors.chain(warnings).collect();
        expected.sort();
        let is_denied = response["allowed"] == false;
        *(if is_denied { &mut denied } else { &mut allowed }) += 1;

        let run = check(&body);
        assert_eq!((run.code, sentences(&run)), (i32::from(is_denied), expected.clone()), "{name}");

        let request = &serde_json::from_str::<Value>(&body).unwrap()["request"];
        if request["operation"] == "CREATE" && request["object"]["apiVersion"].is_string() {
            let mut found = sentences(&check(request["object"].to_string()));
            found.retain(|sentence| !sentence.ends_with("[api/unknown-field]"));
            assert_eq!(found, expected, "the object in {name}");
        }
    }
    assert!(allowed >= 5 && denied >= 5, "{allowed} fixtures are allowed and {denied} denied");
}

fn sentences(run: &Run) -> Vec<String> {
    let sentence = |found: &Value| {
        let [severity, field, message, fix, rule] =
            ["severity", "field", "message", "fix", "rule"].map(|key| text(&found[key]));
        format!("{severity} {field}: {message}; {fix} [{rule}]")
    };
    let mut sentences: Vec<String> = items(&run.json()["findings"]).iter().map(sentence).collect();
    sentences.sort();
    sentences
}

#[test]
fn rules_lists_explains_and_suggests() {
    let all = run("rules", "").out;
    assert!(all.contains("api/volume-mount") && all.contains("node/run-as-root"));
    assert!(run("rules node/", "").out.lines().map(|line| &line[..5]).eq(all.matches("node/")));
    assert!(run("rules api/volume-mount", "").out.contains("A mount names a declared volume"));
    let slip = run("rules volume-mount", "");
    assert!(slip.code == 2 && slip.err.contains("did you mean \"api/volume-mount\"?"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(run(&format!("completions {shell}"), "").out.contains("strict"), "{shell}");
    }
}
