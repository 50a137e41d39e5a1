# shellcheck shell=bash
# A real Prometheus, which scrapes the replicas while the scenarios run, and holds the chart's alerts and dashboard to what it saw.

# start_prometheus CHART-DIR. The alerts wait for seconds here, in place of minutes.
start_prometheus() {
  sed -E 's/^( +(keep_firing_)?for:) .*/\1 4s/; s/offset 5m/offset 4s/; s/\[[35]m\]/[6s]/' "$1/files/alerts.yaml" >alerts.yaml
  cp "$1/files/dashboard.json" .
  cat >prometheus.yaml <<END
global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: runner-gate
    honor_labels: true
    file_sd_configs: [{files: [targets.json], refresh_interval: 2s}]
END
  prometheus --config.file prometheus.yaml --web.listen-address 127.0.0.1:9090 >prometheus.log 2>&1 &
  daemons+=($!) && disown
  monitored_since=$(date +%s)
  eventually 90 is_now 'sum(runner_gate_webhook_reachable) == 4'
}

prometheus_api() { curl --silent --fail-with-body --get "http://127.0.0.1:9090/api/v1/$1" "${@:2}"; }
# is_now QUERY: it has a result.
is_now() { prometheus_api query --data-urlencode "query=$1" | jq -e '.data.result != []'; }
# was_ever QUERY: it has had a result that is a number.
was_ever() {
  prometheus_api query_range --data-urlencode "query=$1" --data "start=$monitored_since&end=$(date +%s)&step=2" |
    jq -e 'any(.data.result[].values[][1]; . != "NaN")' >/dev/null
}
firing() { is_now "ALERTS{alertname=\"RunnerGate$1\", alertstate=\"firing\"}"; }
not_firing() { is_now "absent(ALERTS{alertname=\"RunnerGate$1\"})"; }

raises_no_alert_when_all_is_well() {
  # The certificate of these scenarios lives for 30 s, so its alert is right.
  eventually 30 is_now 'absent(ALERTS{alertname!="RunnerGateCertificateExpiring"})'
  eventually 30 firing CertificateExpiring
}

has_data_for_every_alert_and_panel() {
  local alert metric query
  prometheus_api rules | jq -e '[.data.groups[].rules[].health] | unique == ["ok"]' >/dev/null || fail "an alert cannot be evaluated"
  grep -o 'runner_gate_[a-z_]*' alerts.yaml | sort -u | while read -r metric; do
    was_ever "$metric" || fail "an alert reads $metric, which was never scraped"
  done
  # No runner here takes a job or logs a version, so some panels stay empty. tests/monitoring.sh asks their queries.
  jq -r '.panels[] | select(.title | test("Waiting jobs by|interrupted by|version") | not).targets[]?.expr
    | gsub("\\$job"; "runner-gate") | gsub("\\$(namespace|pool)"; ".*") | gsub("\\$__(rate_interval|range)"; "20s")' dashboard.json >queries
  while read -r query; do
    was_ever "$query" || fail "this query of the dashboard never had a result: $query"
  done <queries
  sed -n 's/^ *- alert: //p' alerts.yaml | while read -r alert; do
    was_ever "ALERTS{alertname=\"$alert\", alertstate=\"firing\"}" || fail "no scenario made $alert fire"
  done
  echo "     $(wc -l <queries) queries had data, and $(grep -c -- '- alert:' alerts.yaml) alerts fired"
}
