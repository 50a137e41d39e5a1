# For `promtool test rules`. tests/monitoring.sh also fills a Prometheus with the series of the first test.
rule_files: [../../manifests/chart/files/alerts.yaml]
tests:
  - name: everything goes wrong, and each alert names whom it concerns
    interval: 1m
    input_series:
      - {series: 'runner_gate_leader{job="runner-gate"}', values: '1+0x100'}
      - {series: 'runner_gate_pool_ready{job="runner-gate",namespace="team",pool="linux"}', values: '0+0x100'}
      - {series: 'runner_gate_pool_not_ready{job="runner-gate",namespace="team",pool="linux",cause="ImageNotFound"}', values: '1+0x100'}
      - {series: 'runner_gate_pool_state{job="runner-gate",namespace="team",pool="linux",state="cleanup_paused"}', values: '1+0x100'}
      - {series: 'runner_gate_pool_state{job="runner-gate",namespace="team",pool="linux",state="contested"}', values: '1+0x100'}
      - {series: 'runner_gate_pool_state{job="runner-gate",namespace="team",pool="gpu",state="unknown"}', values: '1+0x100'}
      - {series: 'runner_gate_blocked_runners{job="runner-gate",namespace="team",pool="linux",cause="ImageNotFound"}', values: '2+0x100'}
      - {series: 'runner_gate_blocked_runners{job="runner-gate",namespace="team",pool="gpu",cause="Unschedulable"}', values: '1+0x100'}
      - {series: 'runner_gate_waiting_jobs{job="runner-gate",namespace="team",pool="linux"}', values: '3+0x100'}
      - {series: 'runner_gate_runners{job="runner-gate",namespace="team",pool="linux",phase="busy"}', values: '1+0x100'}
      - {series: 'runner_gate_runners{job="runner-gate",namespace="team",pool="linux",phase="idle"}', values: '0+0x100'}
      - {series: 'runner_gate_jobs_interrupted_total{job="runner-gate",namespace="team",pool="linux",cause="RunnerOutOfMemory"}', values: '0+1x100'}
      - {series: 'runner_gate_early_exits_total{job="runner-gate",namespace="team",pool="gpu"}', values: '0+1x100'}
      - {series: 'runner_gate_start_seconds_bucket{job="runner-gate",namespace="team",pool="linux",le="10.0"}', values: '0+1x100'}
      - {series: 'runner_gate_start_seconds_bucket{job="runner-gate",namespace="team",pool="linux",le="+Inf"}', values: '0+2x100'}
      - {series: 'runner_gate_start_seconds_count{job="runner-gate",namespace="team",pool="linux"}', values: '0+2x100'}
      - {series: 'runner_gate_phase_seconds_total{job="runner-gate",namespace="team",pool="linux",phase="preparing"}', values: '0+30x100'}
      - {series: 'runner_gate_runner_version_age_days{job="runner-gate",namespace="team",pool="linux"}', values: '80+0x100'}
      - {series: 'runner_gate_runner_failures_total{job="runner-gate",cause="ImageNotFound"}', values: '0+1x100'}
      - {series: 'runner_gate_removals_total{job="runner-gate",cause="ImageNotFound"}', values: '0+1x100'}
      - {series: 'runner_gate_reviews_total{job="runner-gate",route="validate",kind="Pod",outcome="denied"}', values: '0+1x100'}
      - {series: 'runner_gate_findings_total{job="runner-gate",rule="api/env",severity="error"}', values: '0+1x100'}
      - {series: 'runner_gate_review_duration_seconds_bucket{job="runner-gate",route="validate",le="0.0004"}', values: '0+1x100'}
      - {series: 'runner_gate_review_duration_seconds_bucket{job="runner-gate",route="validate",le="+Inf"}', values: '0+1x100'}
      - {series: 'runner_gate_webhook_reachable{job="runner-gate",route="validate"}', values: '0+0x100'}
      - {series: 'runner_gate_watches_failing{job="runner-gate"}', values: '2+0x100'}
      - {series: 'runner_gate_write_failures_total{job="runner-gate",resource="runnerreports"}', values: '0+1x100'}
      - {series: 'runner_gate_certificate_expiry_timestamp_seconds{job="runner-gate"}', values: '86400+0x100'}
    promql_expr_test:
      - eval_time: 4m
        expr: &firing max without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="RunnerGatePoolNotReady",namespace="team",pool="linux",cause="ImageNotFound"}'}
          - {value: 1, labels: '{alertname="RunnerGateRunnersBlocked",namespace="team",pool="gpu",cause="Unschedulable"}'}
          - {value: 1, labels: '{alertname="RunnerGateRunnersDying",namespace="team",pool="linux",cause="RunnerOutOfMemory"}'}
          - {value: 1, labels: '{alertname="RunnerGateRunnersDying",namespace="team",pool="gpu",cause="RunnerExitedEarly"}'}
          - {value: 1, labels: '{alertname="RunnerGateReadinessUnknown",namespace="team",pool="gpu"}'}
          - {value: 1, labels: '{alertname="RunnerGateCleanupPaused",namespace="team",pool="linux"}'}
          - {value: 1, labels: '{alertname="RunnerGatePoolsContested",namespace="team",pool="linux"}'}
          - {value: 1, labels: '{alertname="RunnerGateWebhookUnreachable",route="validate"}'}
          - {value: 1, labels: '{alertname="RunnerGateWatchesFailing"}'}
          - {value: 1, labels: '{alertname="RunnerGateWritesFailing",resource="runnerreports"}'}
          - {value: 1, labels: '{alertname="RunnerGateCertificateExpiring"}'}
    alert_rule_test:
      - eval_time: 6m
        alertname: RunnerGatePoolNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: team, pool: linux, cause: ImageNotFound}
            exp_annotations:
              summary: "team/linux cannot run jobs: ImageNotFound"
              description: "Run `runner-gate why -n team`, or read the pool's RunnerReport."

  - name: a busy cluster, with drains, a stuck runner and faults that pass, raises no alert
    interval: 1m
    input_series:
      - {series: 'runner_gate_leader{job="runner-gate"}', values: '1+0x100'}
      - {series: 'runner_gate_pool_ready{job="runner-gate",namespace="team",pool="linux"}', values: '1+0x9 0 0 0 0 1+0x90'}
      - {series: 'runner_gate_pool_not_ready{job="runner-gate",namespace="team",pool="linux",cause="ListenerFailing"}', values: '_x10 1 1 1 1 stale'}
      - {series: 'runner_gate_blocked_runners{job="runner-gate",namespace="team",pool="linux",cause="Unschedulable"}', values: '1+0x100'}
      - {series: 'runner_gate_waiting_jobs{job="runner-gate",namespace="team",pool="linux"}', values: '30+0x100'}
      - {series: 'runner_gate_jobs_interrupted_total{job="runner-gate",namespace="team",pool="linux",cause="RunnerEvicted"}', values: '0+5x100'}
      - {series: 'runner_gate_jobs_interrupted_total{job="runner-gate",namespace="team",pool="linux",cause="RunnerCrashed"}', values: '0+0x9 20+0x90'}
      - {series: 'runner_gate_write_failures_total{job="runner-gate",resource="events"}', values: '0+0x9 3 9 12+0x90'}
      - {series: 'runner_gate_watches_failing{job="runner-gate"}', values: '0+0x9 5 5 5 0+0x90'}
    promql_expr_test:
      - eval_time: 100m
        expr: count_over_time(ALERTS{alertstate="firing"}[100m])
        exp_samples: []

  - name: a cause that keeps changing does not put the alert off
    interval: 1m
    input_series:
      - {series: 'runner_gate_leader{job="runner-gate"}', values: '1+0x100'}
      - {series: 'runner_gate_pool_ready{job="runner-gate",namespace="team",pool="linux"}', values: '1 0+0x20'}
      - {series: 'runner_gate_pool_not_ready{job="runner-gate",namespace="team",pool="linux",cause="ListenerFailing"}', values: '_ 1 1 stale _ 1 1 stale'}
      - {series: 'runner_gate_pool_not_ready{job="runner-gate",namespace="team",pool="linux",cause="ListenerAbsent"}', values: '_ _ _ 1 1 stale _ 1'}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="RunnerGatePoolNotReady",namespace="team",pool="linux",cause="ListenerFailing"}'}

  - name: it stops leading, cannot read namespaces, and then goes
    interval: 1m
    input_series:
      - {series: 'runner_gate_leader{job="runner-gate"}', values: '0+0x15 stale'}
      - {series: 'runner_gate_namespaces_unread{job="runner-gate"}', values: '1+0x15 stale'}
    promql_expr_test:
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="RunnerGateNoLeader"}'}
          - {value: 1, labels: '{alertname="RunnerGateWatchesFailing"}'}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="RunnerGateDown",job="runner-gate"}'}

  - name: without the pool label, an alert names the namespace
    interval: 1m
    input_series:
      - {series: 'runner_gate_leader{job="runner-gate"}', values: '1+0x100'}
      - {series: 'runner_gate_pool_ready{job="runner-gate",namespace="team"}', values: '0+0x100'}
      - {series: 'runner_gate_pool_not_ready{job="runner-gate",namespace="team",cause="ImageNotFound"}', values: '1+0x100'}
    promql_expr_test:
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="RunnerGatePoolNotReady",namespace="team",cause="ImageNotFound"}'}
