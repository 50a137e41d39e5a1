#!/usr/bin/env bash
# Tests the alerts with promtool. Then asks a real Prometheus, which holds the series of the first of those tests, every
# query of the alerts, the dashboard and docs/monitoring.md: each must have an answer. Needs prometheus, promtool, curl,
# kubectl and jq; no cluster.
# shellcheck disable=SC2016 # Dollar signs in single quotes belong to jq and Grafana.
set -euo pipefail
cd "$(dirname "$0")/.."
for tool in prometheus promtool curl kubectl jq; do
  command -v "$tool" >/dev/null || { echo "$0 needs $tool on PATH" >&2 && exit 2; }
done
work=$(mktemp -d)
trap 'kill "${server:-}" 2>/dev/null && wait; rm -rf "$work"' EXIT
alerts=manifests/chart/files/alerts.yaml tests=tests/data/alert-tests.yaml
failed=0
fail() { echo "FAILED: $*" && failed=1; }
# kubectl reads YAML only as an object of some kind.
as_json() {
  printf 'apiVersion: v1\nkind: Any\n' | cat - "$1" | KUBECONFIG=/dev/null kubectl annotate --local -f - unused- -o json
}

promtool test rules "$tests"
untested=$(comm -23 <(as_json $alerts | jq -r '.groups[].rules[].alert' | sort) \
  <(as_json $tests | jq -r '.tests[].promql_expr_test[].exp_samples[]?.labels | scan("RunnerGate\\w+")' | sort -u))
[[ -z $untested ]] || fail "no test makes these fire: $untested"

{
  as_json $alerts | jq -r '.groups[].rules[] | select(.alert | test("Down|NoLeader") | not).expr'
  jq -r '.panels[].targets[]?.expr' manifests/chart/files/dashboard.json |
    sed -E 's/\$(job|namespace|pool)/.*/g; s/\$__(rate_interval|range)/10m/g'
  sed -n '/^```promql/,/^```$/{/^[`#]/!p}' docs/monitoring.md
} >"$work/queries"
while read -r name; do
  grep -qx "metric $name" tests/data/public-names.txt || fail "there is no metric $name"
done < <(grep -ohE 'runner_gate_\w+' "$work/queries" manifests/chart/files/* | sed -E 's/_(total|bucket|count)$//' | sort -u)

# Half an hour of each series, whose values are written as START+STEPxCOUNT.
as_json $tests | jq -r '.tests[0].input_series[] | .series as $series | .values | [scan("[0-9]+") | tonumber] as [$start, $step]
  | range(31) | "\($series) \($start + . * $step) \(. * 60)"' >"$work/samples"
echo '# EOF' >>"$work/samples"
promtool tsdb create-blocks-from openmetrics --quiet "$work/samples" "$work/data"
prometheus --config.file=/dev/null --storage.tsdb.path="$work/data" --web.listen-address=127.0.0.1:0 2>"$work/log" &
server=$!
until grep -q 'ready to receive' "$work/log" && address=$(grep -oP 'Listening on" address=\K\S+' "$work/log"); do
  kill -0 "$server" || { cat "$work/log" && exit 1; }
  sleep 0.1
done
while read -r query; do
  answer=$(curl --silent --noproxy '*' "http://$address/api/v1/query" --data time=1800 --data-urlencode "query=$query")
  jq -e '.data.result | length > 0 and all(.value[1] != "NaN")' <<<"$answer" >/dev/null || fail "$query: $answer"
done <"$work/queries"
echo "$(wc -l <"$work/queries") queries were asked."
exit "$failed"
