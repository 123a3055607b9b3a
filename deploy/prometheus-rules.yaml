# Example alerting rules for Everynode's /metrics. docs/api-and-cli.md shows the scrape job they expect.
groups:
  - name: everynode-itself
    rules:
      - alert: EverynodeDown
        expr: up{job="everynode"} == 0 or absent(up{job="everynode"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Everynode cannot be scraped, so none of its other alerts can fire.

      - alert: EverynodePollerDead
        expr: everynode_polling_stopped == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Everynode has stopped polling. Its status page shows which process is gone.

      - alert: EverynodePollsOverdue
        expr: everynode_poll_backlog > 0 unless on (job, instance) everynode_polling_stopped == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Polls are overdue in {{ $value }} of Everynode's clusters."

      - alert: EverynodeDeliveriesFailing
        expr: everynode_deliveries{status="retrying"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Everynode cannot deliver some of its reports or alerts.

  - name: everynode-agents
    rules:
      - alert: EverynodeClusterUnknown
        expr: everynode_cluster_unknown == 1 unless on (job, instance) (everynode_polling_stopped + everynode_polling_behind > 0)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Nothing current is known of {{ $labels.cluster }}."

      - alert: EverynodeRequiredAgentMissing
        expr: everynode_finding_persisting_seconds{code="required-agent-missing", silenced="false"} > 300
        labels:
          severity: critical
        annotations:
          summary: "A required agent is missing from nodes of {{ $labels.cluster }}."

      - alert: EverynodeRolloutStalled
        expr: everynode_daemonset_health{health="stalled"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The rollout of {{ $labels.namespace }}/{{ $labels.daemonset }} in {{ $labels.cluster }} has stalled."

      # Not `health="degraded"` with `for`, which would fire while nodes reboot in turn.
      - alert: EverynodeDaemonSetDegraded
        expr: everynode_finding_persisting_seconds{code="daemonset-degraded", silenced="false"} > 600
        labels:
          severity: warning
        annotations:
          summary: "A DaemonSet in {{ $labels.cluster }} has been failing on the same node for 10 minutes."
