# shellcheck shell=bash
# Scenarios in which an operator changes the release, or the cluster around it.
# shellcheck disable=SC2119 # The flags of `accepted` and `refusal` are optional.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

covers_a_new_team_without_an_upgrade() {
  local privileged='.containers[0].securityContext.privileged = true'
  kubectl create -f - >/dev/null <<<'{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team",
    "labels": {"example.com/ci": "true", "pod-security.kubernetes.io/enforce": "baseline"}}}'
  eventually 60 kubectl -n team get serviceaccount default
  contains "$(scale_set dind "$privileged" | namespace=team refusal)" '[cluster/pod-security]'
  pod stuck "$never_pulled" | namespace=team accepted
  eventually 90 gone -n team pod/stuck

  kubectl label namespace team runner-gate.io/mode=warn >/dev/null
  scale_set dind "$privileged" >dind.json
  eventually 20 kubectl -n team create --dry-run=server -f dind.json
  pod kept "$never_pulled" | namespace=team accepted
  namespace=team eventually 90 event WouldCleanUp kept
  kubectl -n team delete pod kept >/dev/null

  kubectl -n team create rolebinding viewer --clusterrole view --user viewer >/dev/null
  eventually 20 kubectl -n team get runnerreports --as viewer
  ! kubectl -n ci get runnerreports --as viewer 2>/dev/null || fail "a viewer of one namespace reads the reports of another"
}

# Roles in place of the ClusterRole, one listed namespace that does not exist, and none for ARC's controller.
works_with_roles_and_says_what_it_cannot_see() {
  local listed=(--set 'namespaces={ci,load,absent},namespaceSelector=null')
  helm_release upgrade "${listed[@]}"
  contains "$(helm get notes runner-gate -n runner-gate)" 'no Role there: absent'
  settled
  eventually 60 firing WatchesFailing
  pod stuck-again "$never_pulled" | accepted

  arc_pool linux
  arc_runner linux-stuck "$never_pulled"
  arc_runner linux-working
  eventually 90 gone -n ci pod/stuck-again
  eventually 60 ready_is linux Unknown
  eventually 60 firing ReadinessUnknown
  eventually 60 firing RunnersBlocked

  helm_release upgrade "${listed[@]}" --set watchClusterWide=true
  settled
  eventually 60 is_now 'sum(runner_gate_leader) == 1 and count(runner_gate_watches_failing == 0) == 2'
  eventually 60 not_firing WatchesFailing

  helm install second "$chart" --plain-http -n second --create-namespace --wait --set 'installCrd=false,replicas=1,namespaces={ci}' >>helm.log 2>&1
  eventually 90 firing PoolsContested
  helm uninstall second -n second --wait >>helm.log
  kubectl -n ci delete autoscalingrunnerset linux >/dev/null
  eventually 60 not_firing ReadinessUnknown
  helm_release upgrade
  settled
}

admits_and_alerts_while_nobody_leads() {
  # With waits of seconds, the last roll-out may have raised it.
  eventually 60 not_firing NoLeader
  kubectl create -f - >/dev/null <<END
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen-lease}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], resourceNames: [runner-gate], operations: [UPDATE]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen-lease}
spec: {policyName: frozen-lease, validationActions: [Deny]}
END
  eventually 60 firing NoLeader
  eventually 60 firing WritesFailing
  contains "$(pod broken '.containers[0].image = "Acme/Runner:1"' | refusal)" '[node/image-reference]'
  kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy frozen-lease >/dev/null
  eventually 60 not_firing NoLeader
}

helm_test() { helm test runner-gate -n runner-gate --logs 2>&1; }

# As on a private GKE cluster. The rule lives in the cluster's own network namespace.
shows_a_firewall_and_gets_past_it() {
  local firewall=(OUTPUT --destination 198.51.100.0/24 --protocol tcp --destination-port 8443 --jump DROP) output
  contains "$(helm_test)" 'The API server can call runner-gate'
  helm_release upgrade --set failurePolicy=Ignore
  settled
  iptables --append "${firewall[@]}"
  ! output=$(helm_test) || fail "helm test passed behind the firewall"
  contains "$output" 'cannot call /validate or /mutate' 'ports.https'
  eventually 90 firing WebhookUnreachable
  helm_release upgrade --set failurePolicy=Ignore,ports.https=10250
  settled
  contains "$(helm_test)" 'The API server can call runner-gate'
  eventually 60 not_firing WebhookUnreachable
  iptables --delete "${firewall[@]}"
}

runs_on_the_hosts_network() {
  kubectl label namespace runner-gate --overwrite pod-security.kubernetes.io/enforce=privileged >/dev/null
  helm_release upgrade --set hostNetwork=true,replicas=1,ports.https=9443,ports.admin=9080
  settled 1
  [[ $(replicas .status.podIP) == 192.0.2.1 ]] || fail "it is not on the node's address"
  contains "$(helm_test)" 'The API server can call runner-gate'
}

changes_the_certificate_mode_in_place() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=own -keyout own.key -out own.crt \
    -addext subjectAltName=DNS:runner-gate.runner-gate.svc 2>/dev/null
  kubectl -n runner-gate create secret tls own --cert own.crt --key own.key >/dev/null
  helm_release upgrade --set certificates.mode=files,certificates.secretName=own --set-file certificates.caBundle=own.crt
  settled
  [[ $(ca_bundle) == "$(cat own.crt)" ]] || fail "caBundle is not the given CA"
  contains "$(helm_test)" 'The API server can call runner-gate'
  helm_release upgrade
  settled
  contains "$(helm_test)" 'The API server can call runner-gate'
}

# What must outlast an upgrade.
stored_state() {
  kubectl -n runner-gate get secret runner-gate-tls -o jsonpath='{.data}' | sha256sum
  ca_bundle | sha256sum
  kubectl -n ci get runnerreport old -o json | jq -cS '{uid: .metadata.uid, spec}'
  kubectl -n ci get runnerreport labelled.runners -o json | jq -cS '{uid: .metadata.uid, spec} + (.status | {cause, recentFailures,
    budget: (.budget | {attempts, lastRemoval, awaiting: [.awaiting[].at]})})'
  kubectl -n ci get pods -l job-name=doomed -o name
}

# Runs before the install, when tests/e2e.sh is given a previous release.
upgrades_the_previous_release_in_place() {
  helm install runner-gate "$RUNNER_GATE_E2E_PREVIOUS_CHART" -n runner-gate --wait >>helm.log \
    --set 'image.tag=previous,namespaces={ci,load},failurePolicy=Fail,cleanup.grace.ImageNeverPull=10s'
  settled
  scale_set old | accepted
  job doomed 3 "$never_pulled" | accepted
  eventually 180 event CleanupPaused labelled.runners
  eventually 120 blocked_runners_are 3
  stored_state >before.txt
  contains "$(cat before.txt)" '"awaiting":["2' '"lastRemoval":"2' pod/doomed
  start_load
  helm upgrade runner-gate "$chart" --plain-http -n runner-gate --wait --reuse-values --set "image.repository=$image,image.tag=" >>helm.log 2>&1
  settled
  runs_the_released_image
  stop_load
  eventually 60 ready_is labelled.runners False
  # A budget that was forgotten would allow a removal as soon as the new leader has looked.
  sleep 20
  stored_state | diff before.txt - || fail "the upgrade changed what was stored"
  contains "$(helm_test)" 'The API server can call runner-gate'
  kubectl -n ci delete job/doomed autoscalingrunnerset/old runnerreport/labelled.runners >/dev/null
  # The scenarios that follow need a short-lived certificate, and this release has kept its old one.
  helm uninstall runner-gate -n runner-gate --wait >>helm.log
  eventually 60 pod_count_is 0
}
blocked_runners_are() { kubectl -n ci get runnerreports -o json | jq -e --argjson count "$1" 'any(.items[]; .status.blocked == $count)'; }
