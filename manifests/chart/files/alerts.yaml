groups:
  - name: runner-gate
    rules:
      - alert: RunnerGatePoolNotReady
        expr: max by (namespace, pool) (runner_gate_pool_ready{job="runner-gate"}) == 0
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pool }} cannot run jobs"
          description: "Run `runner-gate why -n {{ $labels.namespace }}`, or read the pool's RunnerReport."
      - alert: RunnerGateReadinessUnknown
        # Such a pool has no series above, so its failure would go unnoticed.
        expr: max(runner_gate_unknown_pools{job="runner-gate"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: runner-gate cannot tell whether some pools can run jobs
          description: "`kubectl get runnerreports -A -o wide` names them, and what it cannot see."
      - alert: RunnerGateRunnersDying
        # The metric also counts what is normal on a busy cluster: full quotas, waits for a node, evictions and lost nodes.
        expr: >-
          sum by (cause) (increase(runner_gate_runner_failures_total{job="runner-gate",
          cause=~"RunnerExitedEarly|SidecarExited|RunnerOutOfMemory|RunnerCrashed"}[30m])) >= 5
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Runners keep dying: {{ $labels.cause }}"
          description: "`runner-gate why -A` names the pools, and the Events `JobInterrupted` name the jobs."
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
        expr: max(runner_gate_paused_pools{job="runner-gate"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Clean-up is paused, because replacements get stuck too
          description: "`kubectl get runnerreports -A` names the pool and the cause."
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
        expr: max(runner_gate_contested_pools{job="runner-gate"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Two installs of runner-gate cover the same pools
          description: The one whose name sorts first keeps them. Give each namespace to one install.
      - alert: RunnerGateNoLeader
        expr: max(runner_gate_leader{job="runner-gate"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of runner-gate holds the Lease
          description: Admission works, but nothing is recorded or cleaned up. Read its log.
      - alert: RunnerGateWatchesFailing
        expr: max(runner_gate_watches_failing{job="runner-gate"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: runner-gate cannot watch some resources
          description: Its log names the resource and the API server's answer. A listed namespace may have no Role.
      - alert: RunnerGateCertificateExpiring
        expr: min(runner_gate_certificate_expiry_timestamp_seconds{job="runner-gate"} > 0) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of runner-gate expires within a week
          description: It should have been renewed by now. Read the log of runner-gate, or of its issuer.
