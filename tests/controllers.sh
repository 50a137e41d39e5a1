#!/usr/bin/env bash
# controllers.sh SYSTEM SOURCE PROGRAMS [SCENARIO...]: runs runner-gate beside a real CI controller, on a real kubelet.
# SYSTEM is arc, legacy-arc, tekton or kueue. SOURCE is that project's tree, and PROGRAMS a folder with its static
# programs. docs/contributing/controllers.md lists them. The cluster lives in private namespaces with no route out. Needs root.
#   RUNNER_GATE_E2E_BINARY  the binary to test; a debug build will do
#   RUNNER_GATE_E2E_CHART   the chart that installs it (default: manifests/chart)
#   RUNNER_GATE_E2E_DIR     a new folder for the cluster's state and logs, which is then kept
#   RUNNER_GATE_E2E_RECORD  instead of a binary: the controller's version. The controller then runs alone, nothing is
#                           asserted of runner-gate, and its objects go to tests/data/recordings/SYSTEM-VERSION/
#   RUNNER_GATE_E2E_KARPENTER_SOURCE, RUNNER_GATE_E2E_KARPENTER_PROGRAM
#                           Karpenter's tree and its `kwok` provider, as absolute paths, for the scenario that needs them
set -euo pipefail
here=$(dirname "$(realpath "$0")")
export PATH=$PATH:/usr/sbin PYTHONDONTWRITEBYTECODE=1

refuse() { echo "$0: $*" >&2 && exit 2; }
(($# >= 3)) || refuse "usage: arc|legacy-arc|tekton|kueue SOURCE PROGRAMS [SCENARIO...]"
[[ -d $2 && -d $3 ]] || refuse "SOURCE and PROGRAMS must be folders"
system=$1 source=$(realpath "$2") programs=$(realpath "$3") binary=${RUNNER_GATE_E2E_BINARY:-}
if [[ -n ${RUNNER_GATE_E2E_RECORD:-} ]]; then
  [[ -z $binary ]] || refuse "recordings are made without runner-gate: unset RUNNER_GATE_E2E_BINARY"
else
  [[ -x $binary ]] || refuse "set RUNNER_GATE_E2E_BINARY to the runner-gate to test"
fi
((EUID == 0)) || refuse "needs root, to run a kubelet"
for tool in etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl helm kustomize \
  containerd ctr runc ip iptables jq openssl python3 /bin/busybox /usr/lib/cni/ptp; do
  command -v "$tool" >/dev/null || refuse "needs $tool; tests/e2e.sh says where to get the cluster's programs"
done
python3 "$here/controllers/run.py" --check-names "$system" "${@:4}"

dir=$(realpath -m "${RUNNER_GATE_E2E_DIR:-$(mktemp -du)}")
mkdir "$dir"
"$here/e2e/node-cluster" "$dir" >"$dir/cluster.log" 2>&1 &
cluster=$!
disown
finish() {
  local status=$?
  "$dir/enter" cp -r /var/log/pods "$dir/pod-logs" 2>/dev/null || true
  kill -9 "$cluster" 2>/dev/null || true
  if ((status != 0)) || [[ -n ${RUNNER_GATE_E2E_DIR:-} ]]; then echo "Logs are in $dir"; else rm -rf "$dir"; fi
}
trap finish EXIT
export KUBECACHEDIR=$dir/kubectl-cache

# The kubelet starts last, so its log shows that `enter` leads into the finished namespaces.
deadline=$((SECONDS + 240))
until [[ -e $dir/kubelet.log ]] && "$dir/enter" kubectl wait node/node --for condition=Ready >/dev/null 2>&1; do
  if ! kill -0 "$cluster" 2>/dev/null || ((SECONDS > deadline)); then
    echo "The cluster did not start:" >&2 && cat "$dir/cluster.log" >&2 && exit 1
  fi
  sleep 1
done

"$here/controllers/install-controller" "$dir" "$system" "$source" "$programs"
if [[ -n $binary ]]; then
  # A copy, so that a build during the run does not change what `why` is.
  cp "$binary" "$dir/runner-gate"
  "$here/e2e/product-image" localhost/runner-gate:e2e "$binary" | "$dir/enter" ctr -n k8s.io images import - >/dev/null
  "$dir/enter" helm install runner-gate "${RUNNER_GATE_E2E_CHART:-$here/../manifests/chart}" -n runner-gate --create-namespace \
    -f "$here/controllers/values.yaml" --wait >"$dir/helm.log"
fi
echo "The cluster is up after $SECONDS s."
"$dir/enter" python3 "$here/controllers/run.py" --dir "$dir" --source "$source" --record "${RUNNER_GATE_E2E_RECORD:-}" "$system" "${@:4}"
