#!/usr/bin/env bash
# Makes a release, pushes it to a registry on loopback, installs it from there on a one-node cluster with a real kubelet,
# and runs tests/e2e/scenarios against it. The cluster lives in private namespaces with no route out.
# Needs root; takes about twelve minutes after the build. Arguments name the scenarios to run after the install (default: all).
#   RUNNER_GATE_E2E_BUILD            a folder that `.ci/release build` has filled, in place of a new build
#   RUNNER_GATE_E2E_DIR              a new folder for the cluster's state and logs, which is then kept
#   RUNNER_GATE_E2E_PREVIOUS_CHART   with RUNNER_GATE_E2E_PREVIOUS_BINARY: install that release first, and upgrade it
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PATH:/usr/sbin

((EUID == 0)) || { echo "$0 needs root, to run a kubelet" >&2 && exit 2; }
for tool in etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl helm crane prometheus docker-registry \
  containerd ctr runc ip iptables curl jq openssl /bin/busybox /usr/lib/cni/ptp; do
  command -v "$tool" >/dev/null && continue
  cat >&2 <<END
$0 needs $tool. To get everything on Debian:
  apt-get install containerd runc containernetworking-plugins busybox-static iproute2 iptables curl jq openssl docker-registry prometheus
  micromamba create -p DIR -c conda-forge kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd kubernetes-helm crane
and put DIR/bin on PATH.
END
  exit 2
done

dir=$(realpath -m "${RUNNER_GATE_E2E_DIR:-$(mktemp -du)}")
mkdir "$dir"
export RELEASE_REGISTRY=localhost:5000
if [[ -n ${RUNNER_GATE_E2E_BUILD:-} ]]; then cp -r "$RUNNER_GATE_E2E_BUILD" "$dir/dist"; else .ci/release build "$dir/dist"; fi
.ci/release package "$dir/dist" >/dev/null

tests/e2e/node-cluster "$dir" >"$dir/cluster.log" 2>&1 &
cluster=$!
disown
finish() {
  local status=$?
  kill -9 "$cluster" 2>/dev/null || true
  if ((status != 0)) || [[ -n ${RUNNER_GATE_E2E_DIR:-} ]]; then echo "Logs are in $dir"; else rm -rf "$dir"; fi
}
trap finish EXIT

# The kubelet starts last, so its log shows that `enter` leads into the finished namespaces.
deadline=$((SECONDS + 180))
until [[ -e $dir/kubelet.log ]]; do
  if ! kill -0 "$cluster" 2>/dev/null || ((SECONDS > deadline)); then
    echo "The cluster did not start:" >&2 && cat "$dir/cluster.log" >&2 && exit 1
  fi
  sleep 0.5
done
if [[ -n ${RUNNER_GATE_E2E_PREVIOUS_CHART:-} ]]; then
  RUNNER_GATE_E2E_PREVIOUS_CHART=$(realpath "$RUNNER_GATE_E2E_PREVIOUS_CHART")
  tests/e2e/product-image localhost/runner-gate:previous "$RUNNER_GATE_E2E_PREVIOUS_BINARY" | "$dir/enter" ctr -n k8s.io images import - >/dev/null
fi
"$dir/enter" tests/e2e/scenarios "$dir" "$@"
