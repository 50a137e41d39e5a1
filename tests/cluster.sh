#!/usr/bin/env bash
# Runs the tests that need a real etcd and kube-apiserver.
#
#   tests/cluster.sh [FILTER...]       arguments go to the test program
#   tests/cluster.sh --print-path      only finds or installs etcd and the others, and prints a PATH that has them
#   tests/cluster.sh --print-program   only builds the test program, and prints where it is
#
# RUNNER_GATE_TEST_KUBERNETES   the API server's version, such as 1.30 (default: the one found, else 1.34)
# RUNNER_GATE_TEST_CRDS         a folder of real CRDs to use in place of tests/data/crds.yaml
# RUNNER_GATE_TEST_PROGRAM      the test program, if it has been built already
# KUBEBUILDER_ASSETS            a folder to search before PATH
set -euo pipefail

if [[ -n ${RUNNER_GATE_TEST_CRDS:-} ]]; then
  RUNNER_GATE_TEST_CRDS=$(cd "$RUNNER_GATE_TEST_CRDS" && pwd)
fi
if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
  PATH=$(cd "$KUBEBUILDER_ASSETS" && pwd):$PATH
fi
cd "$(dirname "$0")/.."

build_program() {
  cargo test --locked --test integration --no-run --message-format json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\/integration-[^"]*\)".*/\1/p'
}
if [[ ${1:-} == --print-program ]]; then
  build_program
  exit
fi

wanted=${RUNNER_GATE_TEST_KUBERNETES:-}
version=${wanted:-1.34}
if [[ ! $version =~ ^1\.[0-9]+(\.[0-9]+)?$ ]]; then
  echo "RUNNER_GATE_TEST_KUBERNETES is '$version'; write a version such as 1.34 or 1.34.3" >&2
  exit 2
fi
prefix=$PWD/target/kubernetes-$version
packages=("kubernetes-server=$version" "kubernetes-client=$version" etcd kubernetes-helm)

missing() {
  local program
  for program in etcd kube-apiserver kubectl helm; do
    command -v "$program" >/dev/null || printf '%s ' "$program"
  done
  if [[ -n $wanted ]] && command -v kube-apiserver >/dev/null && [[ $(kube-apiserver --version). != *" v$wanted."* ]]; then
    printf 'kube-apiserver %s ' "$wanted"
  fi
}

if [[ -n $(missing) ]]; then
  PATH=$prefix/bin:$PATH
fi
if [[ -n $(missing) ]]; then
  if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
    cat >&2 <<END
Not found: $(missing)
Put etcd, kube-apiserver, kubectl and helm on PATH or in the folder that KUBEBUILDER_ASSETS names.
Or install micromamba, and this script will fetch them with:
  micromamba create -y -p $prefix -c conda-forge ${packages[*]}
END
    exit 2
  fi
  echo "Installing ${packages[*]} in $prefix" >&2
  "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
  if [[ -n $(missing) ]]; then
    echo "Still not found in $prefix/bin: $(missing)" >&2
    exit 2
  fi
fi

if [[ ${1:-} == --print-path ]]; then
  echo "$PATH"
  exit
fi
echo "$(kube-apiserver --version), CRDs from ${RUNNER_GATE_TEST_CRDS:-tests/data/crds.yaml}" >&2
# Most of a test's time is spent waiting, so more of them run at once than a small machine has cores.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-6}
program=${RUNNER_GATE_TEST_PROGRAM:-$(build_program)}
# The program also holds the tests that need no cluster, which a filter may match as well.
tests=()
while read -r name; do tests+=("$name"); done < <("$program" --list "$@" | sed -n 's/^\(cluster::.*\): test$/\1/p')
if ((${#tests[@]} == 0)); then
  echo "No test in tests/cluster/ matches: $*" >&2
  exit 2
fi
exec "$program" --include-ignored --exact "$@" "${tests[@]}"
