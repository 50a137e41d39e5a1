# shellcheck shell=bash
# Helpers for the scenarios. They keep their files in the working directory.
# shellcheck disable=SC2119,SC2120 # The flags of `accepted` are optional.

chart=oci://localhost:5000/charts/runner-gate
# shellcheck disable=SC2034 # The scenarios use these.
image=localhost:5000/runner-gate never_pulled='.containers[0] += {image: "localhost/absent:1", imagePullPolicy: "Never"}'

# helm_release install|upgrade [FLAG...]
helm_release() {
  helm "$1" runner-gate "$chart" --plain-http -n runner-gate -f "$(dirname "${BASH_SOURCE[0]}")/values.yaml" --wait "${@:2}" >>helm.log 2>&1 ||
    fail "$(tail -n 20 helm.log)"
}

fail() { echo "FAILED: $*" >&2 && exit 1; }

# eventually SECONDS COMMAND...
eventually() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" >last-try.log 2>&1; do
    ((SECONDS < deadline)) || fail "not within $1 s: ${*:2}"$'\n'"$(cat last-try.log)"
    sleep 0.5
  done
}

# contains TEXT PART...
contains() {
  local part
  for part in "${@:2}"; do [[ $1 == *"$part"* ]] || fail "no \"$part\" in: $1"; done
}

# pod NAME [JQ]: a runner pod, with its spec edited by the filter.
pod() {
  jq -cn --arg name "$1" '{
    apiVersion: "v1", kind: "Pod", metadata: {name: $name, labels: {"runner-gate.io/runner": "true"}},
    spec: ({terminationGracePeriodSeconds: 1, containers: [{name: "runner", image: "localhost/busybox:1"}]} | '"${2:-.}"')}'
}

# scale_set NAME [JQ]: a scale set whose template is that pod.
scale_set() {
  pod "$@" | jq '{apiVersion: "actions.github.com/v1alpha1", kind: "AutoscalingRunnerSet",
    metadata: {name: .metadata.name}, spec: {template: {spec}}}'
}

# job NAME PODS [JQ]: a runner Job with that many such pods.
job() {
  pod "$1" "${3:-.}" | jq --argjson pods "$2" '{apiVersion: "batch/v1", kind: "Job", metadata,
    spec: {parallelism: $pods, backoffLimit: 1000, template: {metadata: {labels: .metadata.labels}, spec}}}'
}

create() { kubectl -n "${namespace:-ci}" create -f - "$@"; }

# accepted [FLAG...]: creates the object on standard input, and shows output only if that fails.
accepted() {
  local output
  output=$(create "$@" 2>&1) || fail "$output"
}

# refusal [FLAG...]: prints the error for the object on standard input, which must be refused.
refusal() { ! create "$@" 2>&1 || fail "it was accepted"; }

# owned KIND NAME OWNER-KIND OWNER: creates the object on standard input with that kind, name and controller.
owned() {
  jq --arg kind "$1" --arg name "$2" --argjson owner "$(kubectl -n ci get "$3" "$4" -o json)" '.kind = $kind | .metadata += {
    $name, ownerReferences: [$owner | {apiVersion, kind, name: .metadata.name, uid: .metadata.uid, controller: true}]}' | accepted
}

# arc_pool NAME: a scale set as ARC leaves it once it is registered. No ARC runs here, so clean-up is off for it.
arc_pool() {
  scale_set "$1" | jq '.metadata.annotations = {"runner-scale-set-id": "1", "runner-gate.io/cleanup": "off"}' | accepted
  scale_set "$1" | jq '.spec = {patchID: 0, ephemeralRunnerSpec: .spec.template}' | owned EphemeralRunnerSet "$1" autoscalingrunnerset "$1"
}

# arc_runner POOL-SUFFIX [JQ]: a runner of that pool, and its pod.
arc_runner() {
  scale_set "$@" | jq '.spec = .spec.template + {githubConfigUrl: "https://github.invalid/a", githubConfigSecret: "a", runnerScaleSetId: 1}' |
    owned EphemeralRunner "$1" ephemeralrunnerset "${1%-*}"
  pod "$@" | jq '.metadata.labels = {"actions-ephemeral-runner": "True"}' | owned Pod "$1" ephemeralrunner "$1"
}

# ready_is REPORT STATUS
ready_is() { kubectl -n ci wait "runnerreport/$1" --for "condition=Ready=$2" --timeout 5s; }

# pod_is NAME JQ
pod_is() { kubectl -n ci get pod "$1" -o json | jq -e "$2"; }

gone() {
  local found
  found=$(kubectl get --ignore-not-found -o name "$@") && [[ -z $found ]]
}

# event REASON TEXT: an Event with this reason mentions the text.
event() {
  kubectl -n "${namespace:-ci}" get events --field-selector "reason=$1" -o json | jq -e --arg text "$2" 'any(.items[]; tostring | contains($text))'
}

# replicas JQ: a value of each replica that is ready and not terminating.
replicas() {
  kubectl -n runner-gate get pods -l app.kubernetes.io/name=runner-gate -o json |
    jq -r '.items[] | select(.metadata.deletionTimestamp == null and .status.containerStatuses[0].ready) | '"$1"
}

# settled [REPLICAS]: waits for the roll-out, and for the old pods to be gone.
settled() {
  kubectl -n runner-gate rollout status deployment/runner-gate --timeout 180s >/dev/null
  eventually 60 pod_count_is "${1:-2}"
  # Prometheus follows this file. Debian's build has no discovery for Kubernetes.
  replicas '{targets: ["\(.status.podIP):\(.spec.containers[0].ports[1].containerPort)"]}' | jq --slurp . >targets.next
  mv targets.next targets.json
}
pod_count_is() { [[ $(kubectl -n runner-gate get pods -l app.kubernetes.io/name=runner-gate -o name | wc -l) == "$1" ]]; }

ca_bundle() { kubectl get validatingwebhookconfiguration runner-gate -o jsonpath='{.webhooks[0].clientConfig.caBundle}' | base64 -d; }

# served_certificate ADDRESS
served_certificate() { openssl s_client -connect "$1:8443" </dev/null 2>/dev/null | openssl x509; }

# creator NAME: creates runner pods until the file `stop-load` exists; prints "ok" or the error for each.
# A scheduling gate keeps the pods off the node.
creator() {
  local body token
  body=$(pod "" '.schedulingGates = [{name: "runner-gate.io/e2e"}]' | jq -c --arg name "$1-" '.metadata.generateName = $name')
  token=$(cut -d, -f1 tokens.csv)
  until [[ -e stop-load ]]; do
    # The range in the URL makes curl send 50 requests. Each answer becomes one line.
    curl -s --rate 20/s --max-time 30 --cacert pki/apiserver.crt -H "Authorization: Bearer $token" -H 'Content-Type: application/json' \
      --data "$body" --write-out '%{errormsg} %{http_code}\r' 'https://127.0.0.1/api/v1/namespaces/load/pods?pretty=false&n=[1-50]' |
      tr '\n\r' ' \n' | sed 's/.*"restartPolicy":"Never".* 201$/ok/' || echo "curl failed"
  done
}

# The API server reuses connections, which would hide a bad certificate. This shakes hands anew with every replica,
# trusting only the registered caBundle, until the file `stop-handshakes` exists. Prints each certificate's serial number.
handshaker() {
  local address addresses host=runner-gate.runner-gate.svc
  addresses=$(replicas .status.podIP)
  until [[ -e stop-handshakes ]]; do
    ca_bundle >bundle.pem
    for address in $addresses; do
      if openssl s_client -connect "$address:8443" -CAfile bundle.pem -verify_hostname "$host" -verify_return_error \
        </dev/null >handshake.pem 2>handshake.log; then
        openssl x509 -in handshake.pem -noout -serial
      else
        echo "$(date -u +%T) $address $(tr '\n' ' ' <handshake.log)"
      fi
    done
    sleep 1
  done
}
