image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# Setting push.server installs only a pusher, which sends what it sees to an Everynode elsewhere. It needs no
# baseUrl, secret or database. See docs/push.md.
push:
  # Such as https://everynode.example.com.
  server: ""
  # From the Connect page or `everynode create_token --push CLUSTER`. Or name a Secret that holds EVERYNODE_TOKEN.
  token: ""
  tokenSecret: ""
  # Whether failing agents' logs may be read, if the server asks for them.
  logs: true
  # Such as http://proxy.example.com:3128. For one with a password, set HTTPS_PROXY from a Secret in extraEnv.
  proxy: ""
  # For a server with a private certificate authority: a ConfigMap that holds its certificate as ca.pem.
  caConfigMap: ""
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 1Gi}

# Required for a server: the address that people open, such as https://everynode.example.com.
baseUrl: ""

secret:
  # Required for a server: a Secret that you made in the release's namespace.
  name: ""
  # Its keys, each named after a setting. They reach the pods as files.
  keys:
    - DATABASE_URL
    - REDIS_URL
    - EVERYNODE_SECRET_KEY
    - EVERYNODE_ENCRYPTION_KEYS
  # More of its keys, such as EVERYNODE_OIDC_CLIENT_SECRET and EVERYNODE_EMAIL_URL.
  extraKeys: []

# Any other setting of docs/settings.md, such as EVERYNODE_POLL_SECONDS: 60.
settings: {}

# What `everynode apply` takes, applied after each install and upgrade. Write it here, or pass
# --set-file config=everynode.yaml. Each key of the Secret above is a file in /secrets, for it to refer to.
config:
# Whether to apply it with --prune.
pruneConfig: false

# What Everynode may do in the cluster that it runs in, once an admin connects that cluster.
rbac:
  read: true
  # Lets it quote why an agent crashes. It covers every pod's log.
  logs: false
  write: false

serviceAccount:
  annotations: {}

ingress:
  enabled: false
  className: ""
  annotations: {}
  # The Secret with the certificate for baseUrl's host. Empty leaves that to the controller.
  tlsSecret: ""

web:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 384Mi}
    limits: {memory: 2Gi}
polls:
  replicas: 1
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
tasks:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
beat:
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}

# For every pod.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
