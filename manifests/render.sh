#!/usr/bin/env bash
# render.sh [DIR]: regenerates the derived files of manifests/, or of a copy of it in DIR. Needs helm, jq and cargo.
#   crd.yaml                  the RunnerReport CRD, and
#   chart/files/names.json    the rules, causes, presets and watched resources, as the binary prints them
#   chart/files/crd.yaml      from crd.yaml, since a chart cannot read outside its folder
#   chart/values.schema.json  its lists of names, from names.json
#   install.yaml              the chart with its defaults
#   webhooks.yaml             the two webhook configurations alone
#   ../docs/chart.md          from the comments in chart/values.yaml
# In a copy, the first two stay as they are and nothing is built. `cargo test` fails if they are stale.
set -euo pipefail
cd "${1:-$(dirname "$0")}"

if (($# == 0)); then
  crd=$(cargo run --quiet -- crd)
  echo "$crd" >crd.yaml
  names=$(cargo run --quiet -- chart-names)
  echo "$names" >chart/files/names.json
fi
cp crd.yaml chart/files/crd.yaml

schema=$(jq --slurpfile names chart/files/names.json '$names[0] as $names | .definitions += {
  ruleId: {enum: $names.ruleIds}, graceKey: {enum: $names.graceKeys},
  system: {enum: $names.systems}, preset: {enum: $names.presets | keys}
}' chart/values.schema.json)
echo "$schema" >chart/values.schema.json

reference=$(awk -f values-reference.awk chart/values.yaml)
echo "$reference" >../docs/chart.md

# render TEMPLATE...: Helm versions differ in how they order kinds, and in the blank lines that they leave.
render() {
  helm template runner-gate chart --namespace runner-gate --kube-version 1.30.0 "${@/#/--show-only=templates/}" |
    sed '/^# Source: /d; /^ *$/d'
}
header="# Generated from manifests/chart by manifests/render.sh. Do not edit."

everything=$(render {crd,policy,rbac,config,certificates,deployment,webhooks}.yaml)
webhooks=$(render webhooks.yaml)

cat >install.yaml <<END
$header
apiVersion: v1
kind: Namespace
metadata:
  name: runner-gate
  labels:
    pod-security.kubernetes.io/enforce: restricted
$everything
END
printf '%s\n' "$header" "$webhooks" >webhooks.yaml
