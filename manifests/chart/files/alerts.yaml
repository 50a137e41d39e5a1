groups:
  - name: runner-gate
    rules:
      - alert: RunnerGateRunnersBlocked
        expr: max by (namespace, pool, cause) (runner_gate_blocked_runners{job="runner-gate"}) > 0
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
          description: Its log names the resource and the API server's answer.
      - alert: RunnerGateCertificateExpiring
        expr: min(runner_gate_certificate_expiry_timestamp_seconds{job="runner-gate"} > 0) - time() < 7 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of runner-gate expires within a week
          description: It should have been renewed by now. Read the log of runner-gate, or of its issuer.
