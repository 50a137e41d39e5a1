#!/usr/bin/env bash
# render.sh [DIR]: regenerates the derived files of manifests/, or of a copy of it in DIR. Needs helm and jq.
#   chart/files/crd.yaml      from crd.yaml, since a chart cannot read outside its folder
#   chart/values.schema.json  its lists of rule ids and grace keys, from the source
#   install.yaml              the chart with its defaults
#   webhooks.yaml             the two webhook configurations alone
set -euo pipefail
src=$(realpath "$(dirname "$0")/../src")
cd "${1:-$src/../manifests}"

cp crd.yaml chart/files/crd.yaml

rule_ids=$(sed -nE 's,^    [A-Za-z]+ "([a-z]+/[a-z0-9-]+)" (Error|Warning) .*,\1,p' "$src"/model/catalog/{mod,check}.rs)
causes=$(sed -nE 's/^    ([A-Za-z]+) (Permanent|Likely|Transient|Unschedulable|Finished) ".*/\1/p' "$src/model/cause.rs")
# The last four are what ARC marks Failed; see grace_class in src/config/mod.rs.
grace_keys="permanent likely transient unschedulable finished $causes InvalidPod QuotaExceeded DependencyMissing RunnerFailed InitFailed RejectedByNode"
schema=$(jq --arg rules "$rule_ids" --arg grace "$grace_keys" \
  '.definitions.ruleId = {enum: [$rules | splits("\\s+")]} | .definitions.graceKey = {enum: [$grace | splits("\\s+")]}' \
  chart/values.schema.json)
echo "$schema" >chart/values.schema.json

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
