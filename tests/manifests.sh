#!/usr/bin/env bash
# Checks what the chart renders, and that the generated manifests are current. Needs helm, kubectl and jq; no cluster.
# shellcheck disable=SC2016 # Dollar signs in single quotes belong to jq.
set -euo pipefail
cd "$(dirname "$0")/.."
for tool in helm kubectl jq; do
  command -v "$tool" >/dev/null || { echo "$0 needs $tool on PATH" >&2 && exit 2; }
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export KUBECONFIG=/dev/null
passed=0 failed=0

# check WHAT COMMAND...
check() {
  if "${@:2}" >"$work/output" 2>&1; then
    passed=$((passed + 1))
  else
    failed=$((failed + 1))
    echo "FAILED: $1" && head -n 40 "$work/output"
  fi
}
template() {
  helm template "${release:-runner-gate}" "${chart:-manifests/chart}" --namespace "${namespace:-runner-gate}" \
    --kube-version 1.30.0 --skip-tests "$@"
}
as_json() { kubectl annotate --local --filename - unused- --output json | jq --slurp '[.[] | .items[]? // .]'; }
# given HELM-FLAG...: renders the objects that the following expectations are about.
given() { template "$@" | as_json >"$work/objects.json"; }
# expect WHAT FILTER JSON
expect() { check "$1" equals "$2" "$3"; }
equals() {
  local terms='
    def kind($kind): .[] | select(.kind == $kind);
    def hooks: .[].webhooks[]? | select(.name | startswith("probe") | not);
    def probes: .[].webhooks[]? | select(.name | startswith("probe"));
    def pod: kind("Deployment").spec.template;
    def config: kind("ConfigMap").data["config.yaml"] // empty;
    def rules: .[] | select(.kind | endswith("Role")).rules[];
    def where($verb; $resource): [.[] | select(.kind | endswith("Role"))
      | select(any(.rules[]; any(.verbs[]; . == $verb) and any(.resources[]; . == $resource) and .resourceNames == null))
      | .metadata.namespace // "*"];
    def selects($labels): .objectSelector | all(.matchExpressions[]; $labels[.key] as $value | {
      Exists: ($value != null), DoesNotExist: ($value == null), In: (.values == [$value]), NotIn: (.values != [$value])
    }[.operator]);
    def routes($labels): [hooks | select(.rules[0].resources == ["pods"] and selects($labels)).clientConfig.service.path] | sort;
    def mentions($text): tostring | contains($text);'
  diff <(jq --sort-keys --null-input "$2") <(jq --sort-keys "$terms $1" "$work/objects.json" 2>&1)
}
# refuses SETTING WORD: the chart refuses the setting with an error that has the word.
refuses() { check "refuses $1" refusal "$@"; }
refusal() { ! template --set "$1" >"$work/refusal" 2>&1 && grep -F -- "$2" "$work/refusal"; }

names=manifests/chart/files/names.json
mkdir "$work/docs"
cp -r manifests "$work/manifests"
manifests/render.sh "$work/manifests"
check "the page of values is current (run manifests/render.sh)" diff -u docs/chart.md "$work/docs/chart.md"
check "generated files are current (run manifests/render.sh)" diff -ru manifests "$work/manifests"
check "helm lint" helm lint --strict --kube-version 1.30.0 manifests/chart
check "kustomize yields all that the chart does" diff <(template | as_json | jq -S 'sort_by(.kind, .metadata.name)') \
  <(kubectl kustomize manifests | as_json | jq -S 'map(select(.kind != "Namespace")) | sort_by(.kind, .metadata.name)')
extras=(--set 'serviceMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true,networkPolicy.enabled=true')
check "rendering is deterministic" diff <(template "${extras[@]}") <(template "${extras[@]}")

given
expect "nothing that runner-gate fills in is rendered" '[hooks.clientConfig.caBundle, kind("Secret").data] | unique' '[null]'
expect "it blocks nothing when down" '[hooks.failurePolicy] | unique' '["Ignore"]'
expect "time-outs are short" '[hooks.timeoutSeconds] | unique' '[3, 5]'
expect "side effects" '[hooks | [.clientConfig.service.path, .sideEffects]] | unique' '[["/mutate", "None"], ["/validate", "NoneOnDryRun"]]'
expect "kube-system and our namespace are skipped" '[hooks.namespaceSelector.matchExpressions[] | [.operator, .values]] | unique' \
  '[["NotIn", ["kube-system", "runner-gate"]]]'
expect "no DELETE and no subresource is hooked" '[hooks.rules[] | .operations[], (.resources[] | select(test("[/*]")))] | unique' '["CREATE", "UPDATE"]'
expect "pods are hooked on CREATE only" '[hooks.rules[] | select(.resources == ["pods"]).operations] | unique' '[["CREATE"]]'
expect "only labelled Jobs are sent" '[hooks | select(.rules[0].resources == ["jobs"]).objectSelector] | unique' \
  '[{matchLabels: {"runner-gate.io/runner": "true"}}]'
expect "what controllers own is not validated" \
  '[hooks | select(any(.matchConditions[]?; .name == "no-controller-owner")).rules[].resources[]] | sort' \
  '["ephemeralrunners", "ephemeralrunnersets", "jobs", "pipelineruns", "runnerreplicasets", "runners", "taskruns"]'
for labels in '{}' '{"app.kubernetes.io/component": "web"}' '{"runner-gate.io/runner": "false"}' '{"jenkins/label": "a"}'; do
  expect "a pod with $labels is not sent" "routes($labels)" '[]'
done
for labels in '{"actions-runner": ""}' '{"tekton.dev/taskRun": "a"}' '{"runner-pod": "a"}' \
  '{"app.kubernetes.io/component": "runner-scale-set-listener"}'; do
  expect "a pod with $labels is only validated" "routes($labels)" '["/validate"]'
done
for labels in '{"actions-ephemeral-runner": "True"}' '{"runner-gate.io/runner": "true"}' \
  '{"actions-ephemeral-runner": "True", "runner-gate.io/runner": "true", "runner-pod": "a"}'; do
  expect "a pod with $labels takes each route once" "routes($labels)" '["/mutate", "/validate"]'
done
expect "by default it watches everywhere, and neither creates pods nor reads Secrets" \
  '[where("watch"; "pods"), where("create"; "pods"), where("get"; "secrets")]' '[["*"], [], []]'
expect "no wildcard is granted" '[rules | mentions("*")] | any' false
expect "its Secret and webhook configurations are granted by name" \
  '[rules | select(.resources | mentions("secrets") or mentions("webhook")).resourceNames] | sort' '[["runner-gate"], ["runner-gate-tls"]]'
expect "only a dry run of our own Lease is a probe" \
  '[probes | [.rules[].resources, .namespaceSelector.matchExpressions[].values, .objectSelector.matchLabels[], .matchConditions[].name]] | unique' \
  '[[["leases"], ["runner-gate"], "runner-gate", "dry-run"]]'
expect "two replicas and a budget" '[kind("Deployment").spec.replicas, kind("PodDisruptionBudget").spec.maxUnavailable]' '[2, 1]'
expect "the restricted profile" 'pod.spec | .securityContext + .containers[0].securityContext' \
  '{runAsNonRoot: true, seccompProfile: {type: "RuntimeDefault"}, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: ["ALL"]}}'
expect "the CRD outlives the release" '[kind("CustomResourceDefinition").metadata.annotations["helm.sh/resource-policy"]]' '["keep"]'
expect "optional pieces are off" '[.[] | select(.kind | test("Monitor|Prometheus|Network|Issuer|ConfigMap")).kind]' '["ConfigMap"]'
checksum=$(jq 'map(select(.kind == "Deployment"))[0].spec.template.metadata.annotations' "$work/objects.json")

given --set mode=warn
expect "a new config rolls the pods" "pod.metadata.annotations == $checksum" false
given --set 'namespaces={ci,build,ci}'
expect "listed namespaces get Roles" '[where("watch"; "pods"), where("create"; "pods")]' '[["ci", "build"], ["ci", "build"]]'
expect "then little is granted cluster-wide" '[kind("ClusterRole").rules[] | select(.resourceNames == null).resources[]] | unique' \
  '["namespaces", "nodepools", "nodes", "runnerreports", "runnerreports/status", "storageclasses"]'
expect "nodes are listed, and never watched" '[rules | select(.resources[0] | startswith("node")).verbs] | unique' '[["list"]]'
expect "only listed namespaces are sent" '[hooks.namespaceSelector.matchExpressions[1] | [.operator, .values]] | unique' '[["In", ["ci", "build"]]]'
given --set 'namespaces={ci},watchClusterWide=true'
expect "it may watch everywhere, and write in the listed namespaces" \
  '[where("watch"; "pods"), where("delete"; "pods"), where("get"; "pods/log")]' '[["*", "ci"], ["ci"], ["ci"]]'
many="namespaces={$(seq -s, -f 'team-%g' 51)}"
given --set "$many"
expect "a long list shares its watches" '[where("watch"; "pods"), where("delete"; "pods")] | map(index("*") != null)' '[true, false]'
given --set "$many,watchClusterWide=false"
expect "unless that is declined" 'where("watch"; "pods") | index("*")' null
given --set 'namespaces={ci},rbac.clusterWide=true'
expect "a list may have a ClusterRole" '[where("watch"; "pods"), where("create"; "pods")]' '[["*"], ["*"]]'
given --set 'namespaces={ci},namespaceSelector.matchLabels.team=a'
expect "a selector covers namespaces to come, dry run included" '[where("watch"; "pods"), where("create"; "pods")]' '[["*"], ["*"]]'
expect "listed or selected, a namespace is sent once" '[hooks.namespaceSelector.matchExpressions | map([.operator, .values])] | unique' \
  '[[["NotIn", ["kube-system", "runner-gate"]], ["In", ["ci"]]], [["NotIn", ["kube-system", "runner-gate", "ci"]], ["In", ["a"]]]]'
expect "webhooks have names of their own" '[hooks.name] | length == (unique | length)' true
removals='[where("delete"; "pods", "ephemeralrunners", "statefulsets"), where("patch"; "taskruns")] | flatten'
for setting in mode=audit mode=warn cleanup.mode=off cleanup.mode=report cleanup.mode=false; do
  given --set "$setting"
  expect "$setting has no right to remove" "$removals" '[]'
done
for setting in mode=enforce mode=audit,cleanup.mode=act; do
  given --set "$setting"
  expect "$setting may remove" "$removals" '["*", "*", "*", "*"]'
done
given --set systems.legacyArc=false,systems.tekton=false,systems.labelled=false
expect "scale sets need no right to delete pods" '[where("delete"; "pods"), where("delete"; "ephemeralrunners")]' '[[], ["*"]]'
none=systems.scaleSets=false,systems.legacyArc=false,systems.tekton=false,systems.kueue=false,systems.labelled=false
given --set "$none,presets={gitlab}"
expect "presets have no removals to confine, and no logs to read" \
  "[($removals), where(\"get\"; \"pods/log\"), [kind(\"ValidatingAdmissionPolicy\").metadata.name]]" '[[], [], ["runner-gate-dry-run-only"]]'
for system in $(jq --raw-output '.systems[]' $names); do
  given --set "$none" --set "systems.$system=true"
  kinds=$(jq --compact-output ".watchedResources.$system | unique" $names)
  expect "$system may watch what the binary says that it watches, and no more" \
    '[rules | select(.verbs | index("watch")).resources[]] - ["events", "namespaces", "pods", "runnerreports"] | unique' "$kinds"
done
for pair in 'true:["*"]' 'false:[]'; do
  given --set "diagnostics.logTail=${pair%:*}"
  expect "logTail=${pair%:*} decides on reading logs" 'where("get"; "pods/log")' "${pair#*:}"
done
given --set "$none,presets={buildkite}"
expect "a preset that follows Jobs may watch them" 'where("watch"; "jobs")' '["*"]'
protection='[where("patch"; "pods"), where("create"; "poddisruptionbudgets"), (config | contains("protectJobs"))]'
given
expect "protection is off, and has no rights" "$protection" '[[], [], false]'
expect "nor is a hook rendered without a cluster" '[kind("Job")]' '[]'
given --set protectJobs.enabled=true
expect "protection has its rights while it is on" "$protection" '[["*"], ["*"], true]'
given --set 'protectJobs.enabled=true,namespaces={ci}'
expect "and only in the listed namespaces" "$protection" '[["ci"], ["ci"], true]'
for pair in 'false:[[], []]' 'true:[["ci"], ["ci"]]'; do
  given --set "trials.enabled=${pair%%:*},namespaces={ci},mode=warn,cluster.dryRun=false"
  expect "trials.enabled=${pair%%:*} decides on starting pods" '[where("create"; "pods"), where("delete"; "pods")]' "${pair#*:}"
done
given --set metrics.poolLabel=false,rbac.clusterReads=false
expect "the config knows what is switched off" '[config | scan("namespaceLabels: false|poolLabel: false")]' '["namespaceLabels: false", "poolLabel: false"]'
given --set dryRunClusterWide=true
expect "cluster-wide dry runs are an opt-in" 'where("create"; "pods")' '["*"]'
given --set 'namespaces={ci},dryRunClusterWide=true,cluster.lookUpSecrets=true'
expect "opt-ins stay within listed namespaces" '[where("create"; "pods"), where("get"; "secrets")]' '[["ci"], ["ci"]]'
given --set 'namespaces={ci},cluster.dryRun=false,cluster.lookUpSecrets=true'
expect "no dry run, no right to it or its look-ups" '[where("create"; "pods"), where("get"; "configmaps"), where("get"; "secrets")]' '[[], [], []]'
for pair in 25s:28 1500ms:5 100ms:4; do
  given --set "cluster.timeout=${pair%:*}"
  expect "the API server outwaits a dry run of ${pair%:*}" '[hooks.timeoutSeconds] | max' "${pair#*:}"
done
given --values <(printf 'rules: {api/env: off}\ncleanup: {mode: off, grace: {likely: 1m30s, SecretMissing: never}}\n')
expect "an unquoted off stays off" '[config | scan(".*\"off\"")]' '["  mode: \"off\"", "  api/env: \"off\""]'
given --set 'firstInstall=warn,cluster.podSecurityExempt={scaleSets}'
expect "newer settings reach the config file" '[config | scan("firstInstall: warn|- scaleSets")] | sort' '["- scaleSets", "firstInstall: warn"]'
given --set installCrd=false
expect "the CRD can be left out" '[kind("CustomResourceDefinition")]' '[]'

for pair in scaleSets:actions.github.com scaleSets:actions-ephemeral-runner legacyArc:summerwind legacyArc:statefulsets \
  tekton:tekton.dev kueue:workloads labelled:jobs labelled:runner-gate.io/runner; do
  for on in true false; do
    given --set "systems.${pair%:*}=$on"
    expect "systems.${pair%:*}=$on decides on ${pair#*:}" "[hooks, rules] | mentions(\"${pair#*:}\")" "$on"
  done
done
presets=$(jq --raw-output '.presets | to_entries[] | "\(.key):\(.value.label)"' $names)
check "there are presets" test -n "$presets"
for pair in $presets; do
  given --set "presets={${pair%:*}}"
  expect "preset ${pair%:*} is validated" "routes({\"${pair#*:}\": \"a\"})" '["/validate"]'
done

given --set certificates.mode=certManager
expect "cert-manager injects the CA" '[.[] | select(.webhooks).metadata.annotations["cert-manager.io/inject-ca-from"]]' '["runner-gate/runner-gate", "runner-gate/runner-gate"]'
expect "the issued Secret is mounted" '[pod.spec.volumes[1].secret.secretName] - [kind("Certificate").spec.secretName]' '[]'
expect "every issuer exists" '[kind("Certificate").spec.issuerRef.name] - [kind("Issuer").metadata.name]' '[]'
expect "cert-manager mode needs no right to certificates" '[rules] | mentions("secrets") or mentions("webhook")' false
given --set certificates.mode=certManager,certificates.issuerRef.name=corp
expect "a given issuer is the only one" '[kind("Certificate").spec.issuerRef.name, kind("Issuer")]' '["corp"]'
given --set 'namespaces={ci},certificates.mode=files,certificates.secretName=mine,certificates.caBundle=-----BEGIN CERTIFICATE-----' \
  --set rbac.clusterReads=false,rbac.aggregateToView=false
expect "files: the CA is registered" '[hooks.clientConfig.caBundle | @base64d] | unique' '["-----BEGIN CERTIFICATE-----"]'
expect "files: the Secret is mounted and read" 'pod.spec | [.volumes[1].secret.secretName, .containers[0].args[-1]]' '["mine", "--cert-dir=/etc/runner-gate/tls"]'
expect "files: no ClusterRole and no Secret" '[kind("ClusterRole"), kind("Secret")]' '[]'

release=staging namespace=123 given "${extras[@]}" --set 'serviceMonitor.labels.release=prom,networkPolicy.metricsFrom[0].ipBlock.cidr=192.0.2.0/24'
expect "names follow the release" '[hooks.clientConfig.service | [.namespace, .name]] | unique' '[["123", "runner-gate-staging"]]'
expect "the policy names the account" \
  '[kind("ValidatingAdmissionPolicy") | mentions("system:serviceaccount:123:runner-gate-staging")]' '[true, true]'
expect "the ServiceMonitor" 'kind("ServiceMonitor") | [.metadata.labels.release, .spec.endpoints]' '["prom", [{port: "admin", honorLabels: true}]]'
expect "alerts follow the release" '[kind("PrometheusRule").spec.groups[].rules[].expr | scan("job=\"[^\"]*")] | unique' '["job=\"runner-gate-staging"]'
deaths=$(jq --raw-output '.causeClasses | map_values(select(. == "died")) | keys - ["NodeLost", "RunnerEvicted"] | tojson' $names)
expect "only deaths that are not routine raise an alert" \
  '[kind("PrometheusRule").spec.groups[].rules[].expr | scan("cause(?:=~|\", )\"([^\"]*)")[] | splits("[|]")] | sort' "$deaths"
expect "the dashboard" '[kind("ConfigMap") | select(.metadata.labels.grafana_dashboard).data[] | fromjson.title]' '["runner-gate"]'
expect "the NetworkPolicy" '[kind("NetworkPolicy").spec.ingress[] | [.ports[].port, .from]]' '[[8443, null], [8080, [{ipBlock: {cidr: "192.0.2.0/24"}}]]]'

given "${extras[@]}" --set 'commonLabels.team=a,commonAnnotations.owner=b,networkPolicy.egress[0].ports[0].port=443,ports.https=10250'
expect "common labels and annotations are on everything" '[(.[], pod).metadata | [.labels.team, .annotations.owner]] | unique' '[["a", "b"]]'
expect "and in no selector" '[.[].spec | .selector, .podSelector] | mentions("team")' false
expect "AKS leaves the webhooks alone" '[.[] | select(.webhooks).metadata.annotations["admissions.enforcer/disabled"]]' '["true", "true"]'
expect "another port is used throughout" \
  '[(pod.spec.containers[0] | .ports[0].containerPort, (.env | from_entries).RUNNER_GATE_LISTEN), kind("NetworkPolicy").spec.ingress[0].ports[0].port]' '[10250, "0.0.0.0:10250", 10250]'
expect "egress" 'kind("NetworkPolicy").spec | [.policyTypes, .egress]' '[["Ingress", "Egress"], [{ports: [{port: 443}]}]]'
given --set 'hostNetwork=true,listenAddress=::,podSecurityContext.runAsUser=1000,podSecurityContext.seccompProfile=null' \
  --set 'topologySpreadConstraints[0].topologyKey=zone'
expect "on the host's network, a roll-out needs no spare node" \
  '[pod.spec.hostNetwork, kind("Deployment").spec.strategy.rollingUpdate.maxSurge]' '[true, 0]'
expect "IPv6" '[pod.spec.containers[0].env[1:][].value]' '["131072", "[::]:8443", "[::]:8080"]'
expect "the security context can be added to and taken from" 'pod.spec.securityContext' '{runAsNonRoot: true, runAsUser: 1000}'
expect "a spread constraint selects the replicas" \
  '[pod.spec.topologySpreadConstraints[] | .topologyKey, .labelSelector.matchLabels["app.kubernetes.io/name"]]' '["zone", "runner-gate"]'

# `helm upgrade --reuse-values` renders this chart with the values of the one before.
cp tests/data/chart-values-0.1.0.yaml "$work/manifests/chart/values.yaml"
check "the values of 0.1.0 give what the defaults do" diff <(template --set resources.limits.memory=384Mi) \
  <(chart=$work/manifests/chart template)

refuses hostNetwork=true,ports.https=10250 kubelet
refuses ports.https=8080 differ
refuses namespaceSelector.team=a team
refuses 'namespaceSelector.matchExpressions[0].key=a,namespaceSelector.matchExpressions[0].operator=In' values
refuses namespaceSelector.matchLabels.team=a,rbac.clusterReads=false clusterReads
refuses namespace=ci namespace
refuses namespaces=ci namespaces
refuses 'namespaces={CI}' namespaces
refuses mode=enforced mode
refuses rules.api/volume-mounts=warn api/volume-mounts
refuses rules.api/env=true api
refuses cleanup.garce.likely=1m garce
refuses cleanup.grace.likely=5 likely
refuses cleanup.grace.StartError=5m StartError
refuses protectJobs.maxDuration=0s maxDuration
refuses protectJobs.maxDuration=6 maxDuration
refuses cluster.timeout=26s timeout
refuses systems.tecton=false tecton
refuses 'presets={github}' presets
refuses certificates.mode=files secretName
refuses certificates.secretName=mine secretName
refuses certificates.issuerRef.name=corp issuerRef

echo "$passed passed, $failed failed"
((failed == 0))
