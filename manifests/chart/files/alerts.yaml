# These need Prometheus 2.42 or later, for keep_firing_for.
groups:
  - name: runner-gate
    rules:
      - alert: RunnerGatePoolNotReady
        # With `for`, each change of the cause would start the five minutes anew.
        expr: >-
          max by (namespace, pool, cause) (runner_gate_pool_not_ready{job="runner-gate"})
          and on (namespace, pool) runner_gate_pool_ready{job="runner-gate"} offset 5m == 0
          unless on (namespace, pool) max_over_time(runner_gate_pool_ready{job="runner-gate"}[5m]) == 1
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pool }} cannot run jobs: {{ $labels.cause }}"
          description: "Run `runner-gate why -n {{ $labels.namespace }}`, or read the pool's RunnerReport."
      - alert: RunnerGateReadinessUnknown
        # Such a pool has no series above, so its failure would go unnoticed.
        expr: max by (namespace, pool) (runner_gate_pool_state{job="runner-gate", state="unknown"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "runner-gate cannot tell whether {{ $labels.namespace }}/{{ $labels.pool }} can run jobs"
          description: "`runner-gate why -n {{ $labels.namespace }}` says what it cannot see."
      - alert: RunnerGateRunnersDying
        # Evictions and lost nodes are left out, since they are normal on a busy cluster.
        expr: >-
          sum by (namespace, pool, cause) (increase(runner_gate_jobs_interrupted_total{job="runner-gate",
          cause=~"RunnerCrashed|RunnerOutOfMemory|SidecarExited"}[30m])) >= 5
          or label_replace(sum by (namespace, pool) (increase(runner_gate_early_exits_total{job="runner-gate"}[30m])) >= 5,
          "cause", "RunnerExitedEarly", "", "")
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Runners of {{ $labels.namespace }}/{{ $labels.pool }} keep dying: {{ $labels.cause }}"
          description: "`runner-gate history -n {{ $labels.namespace }}` names the jobs."
      - alert: RunnerGateRunnersBlocked
        # For pools whose readiness is not known. A stuck runner among good ones is recorded, and wakes nobody.
        expr: >-
          max by (namespace, pool, cause) (runner_gate_blocked_runners{job="runner-gate"}) > 0
          unless on (namespace, pool) runner_gate_pool_ready{job="runner-gate"}
        for: 15m
        # A removal empties the pool for a moment, until the replacement is stuck too.
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Runners of {{ $labels.namespace }}/{{ $labels.pool }} do not start: {{ $labels.cause }}"
          description: "Run `runner-gate why -n {{ $labels.namespace }}`, or read the pool's RunnerReport."
      - alert: RunnerGateCleanupPaused
        expr: max by (namespace, pool) (runner_gate_pool_state{job="runner-gate", state="cleanup_paused"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Clean-up of {{ $labels.namespace }}/{{ $labels.pool }} is paused, because replacements get stuck too"
          description: "`runner-gate why -n {{ $labels.namespace }}` names the cause."
      - alert: RunnerGateDown
        expr: absent(runner_gate_leader{job="runner-gate"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of runner-gate can be scraped
          description: If it is down, templates are not checked and stuck runners stay. Look at its pods.
      - alert: RunnerGateWebhookUnreachable
        expr: max by (route) (runner_gate_webhook_reachable{job="runner-gate"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The API server cannot call /{{ $labels.route }} of runner-gate"
          description: Nothing is checked meanwhile. `helm test` and the log of runner-gate say where to look.
      - alert: RunnerGatePoolsContested
        expr: max by (namespace, pool) (runner_gate_pool_state{job="runner-gate", state="contested"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Two installs of runner-gate cover {{ $labels.namespace }}/{{ $labels.pool }}"
          description: The one whose name sorts first keeps it. Give each namespace to one install.
      - alert: RunnerGateNoLeader
        expr: max(runner_gate_leader{job="runner-gate"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of runner-gate holds the Lease
          description: Admission works, but nothing is recorded or cleaned up. Read its log.
      - alert: RunnerGateWatchesFailing
        expr: >-
          max(runner_gate_watches_failing{job="runner-gate"}) > 0
          or max(runner_gate_namespaces_unread{job="runner-gate"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: runner-gate cannot watch some resources
          description: Its log names the resource and the API server's answer. A listed namespace may have no Role.
      - alert: RunnerGateWritesFailing
        # A write is tried again at least once a minute, so one that failed only for a moment does not last this long.
        expr: sum by (resource) (increase(runner_gate_write_failures_total{job="runner-gate"}[3m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "runner-gate cannot write {{ $labels.resource }}"
          description: RunnerReports may be out of date. Its log has the API server's answer; check its roles.
      - alert: RunnerGateCertificateExpiring
        expr: min(runner_gate_certificate_expiry_timestamp_seconds{job="runner-gate"} > 0) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of runner-gate expires within a week
          description: It should have been renewed by now. Read the log of runner-gate, or of its issuer.
