clusters:
- {name: private, push: true, labels: {env: prod, tier: 1.10, spot: no}}
- name: prod-eu
  kubeconfig: {file: kubeconfig}
  labels: {env: prod, team: payments}
  allow_changes: true
  require_approval: true
requirements:
- {name: Logs, daemonsets: [agents/log-shipper], clusters: env=prod}
- {name: Capteur sécurité, daemonsets: [agents/sensor], node_selector: kubernetes.io/os=linux}
waivers:
- requirement: Logs
  cluster: private
  node_selector: pool=gpu
  owner: ml-team
  reason: The shipper has no GPU build yet
  expires_at: 2031-03-31
channels:
- {name: Pager, url: {env: PAGER_URL}, clusters: env=prod, min_severity: critical}
- {name: Mail, recipients: [ops@example.com], clusters: [private], codes: [coverage-gap]}
schedules:
- {name: Weekdays, cron: 0 8 * * 1-5, time_zone: Europe/Berlin, recipients: [ops@example.com]}
grants:
- {group: payments, role: operator, clusters: team=payments}
