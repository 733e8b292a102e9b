# docs/deployment.md explains the choices. No value here is a secret: those are named, and read from Secrets.

# No image is published. Build the Dockerfile, and push it where your nodes can pull it.
image:
  repository: clusterops
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: [] # names of Secrets in the release's namespace

keys:
  # Holds admin-token, encryption-key, redis-password (for the bundled Redis) and, during a rotation,
  # other-encryption-keys. Without it, the chart makes them once. Argo CD and `helm template` need it.
  existingSecret: ""

jobs:
  # Where operations run. Without it, the chart makes the namespace NAME-jobs, and keeps it at uninstall.
  namespace: ""
  # Where a reference may name a ConfigMap or a Secret. Without any, the Jobs' namespace.
  sourceNamespaces: []
  # Lets either of those be the release's own namespace, where operations can read the service's keys.
  allowReleaseNamespace: false
  defaultImage: ""
  # For every Job's pod. The Secrets and the account are those of the Jobs' namespace.
  imagePullSecrets: []
  serviceAccount: ""
  nodeSelector: {}
  tolerations: []
  # {runAsNonRoot: true} says that the images do not run as root. Their pods then pass the restricted level.
  securityContext: {}
  labels: {}
  annotations: {}

# Serves kubean's kinds and our own as custom resources. See docs/custom-resources.md.
customResources:
  enabled: false
  # The API groups whose definitions the chart installs, unless they are there. They outlive an uninstall.
  definitions: [kubean.io, clusterops.io]
  # Where objects of clusterops.io are served. The service may read their Secrets. Without any, jobs.sourceNamespaces.
  namespaces: []
  # What operations, changes and roll-outs that are objects may use.
  grants: [image, script, arguments, variables, inventory, helm, secrets]
  # What holds the kubeconfig of one of kubean's clusters: secret, none, or configmap as in kubean.
  publishKubeconfigs: secret

# The flags of `clusterops serve`, for the API and the workers alike: logLevel, maxRunning, retention, maxLogBytes,
# stopGraceSeconds, startTimeoutSeconds, imagePullGraceSeconds, jobTtlSeconds, defaultImageTag, extraPlaybooks,
# failuresPerMinute, trustedProxies, auditEntries, probeSeconds, resyncSeconds, allowedAddresses, trustKubeconfigs.
# For Git and Galaxy: gitMirrors, galaxyServer, skipRequirements. CLUSTEROPS_GALAXY_TOKEN goes in extraEnv.
# For artifacts: artifactRetention, artifactDays, artifactRetrySeconds.
settings: {}
extraEnv: []

# The way out, for https:// and http:// addresses alike. See docs/networks.md.
proxy:
  url: ""
  # In place of url, for one that holds a login.
  urlSecret: { name: "", key: url }
  # Names, addresses and CIDRs that are reached directly. This cluster's API and its *.svc names always are.
  noProxy: []
# Private authorities to trust beside the usual ones, for every connection.
caSecret: { name: "", key: ca.crt }

# A bucket for artifacts and finished logs, in S3 or in a store that speaks its API. It replaces `archive`, below.
logArchive:
  # Objects go right under it: https://s3.example.com/BUCKET/PREFIX, or https://BUCKET.s3.REGION.amazonaws.com/PREFIX.
  url: ""
  region: "" # the pod's AWS_REGION, or else us-east-1
  # Without keys, the pods use their own AWS identity: see serviceAccountAnnotations.
  accessKeySecret: { name: "", key: access-key }
  secretKeySecret: { name: "", key: secret-key }
  caSecret: { name: "", key: ca.crt }

# A Vault that secret references may point to. It needs either role or tokenSecret.
vault:
  address: ""
  namespace: "" # in Vault Enterprise or HCP Vault
  # For a Kubernetes login. Bind it to the accounts NAME-api and NAME-worker.
  role: ""
  authMount: kubernetes
  tokenSecret: { name: "", key: token }
  caSecret: { name: "", key: ca.crt }
  # The KV version 2 engine, and each namespace's folder in it.
  mount: secret
  folder: clusterops/{namespace}

# An issuer whose tokens the API takes beside its own. It needs issuer, audience and roles.
oidc:
  issuer: ""
  audience: []
  userClaim: sub
  # Such as {claim: groups, value: team-a, role: operator, namespaces: [team-a]}
  roles: []
  discoveryUrl: ""
  caSecret: { name: "", key: ca.crt }
  # The issuer is this cluster's API server, whose keys are read with the pod's own account.
  inCluster: false

api:
  replicas: 2
  # Such as eks.amazonaws.com/role-arn, for a bucket with no keys. The workers need it too.
  serviceAccountAnnotations: {}
  # A kubernetes.io/tls Secret. With it, the API serves HTTPS.
  tlsSecret: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

worker:
  replicas: 2
  serviceAccountAnnotations: {}
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# For the API, the workers, the archive and the uninstall hook. Set the ids to null where the platform assigns them.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001

disruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# One Redis that syncs every write to its volume. The volume outlives an uninstall.
redis:
  enabled: true
  image: redis:7
  # The container's limit. Redis may fill half: rewriting its log can take as much again.
  memoryMiB: 1024
  cpu: 100m
  storage:
    size: 8Gi
    className: "" # the cluster's default
    existingClaim: ""
  # Lets only the API and the workers connect.
  networkPolicy: true
  podSecurityContext:
    runAsUser: 999
    runAsGroup: 999
    fsGroup: 999
    fsGroupChangePolicy: OnRootMismatch
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# One pod that keeps artifacts and finished logs on a volume, unless logArchive.url is set. The volume outlives an
# uninstall. With neither, an operation that leaves artifacts fails, and logs stay in Redis.
archive:
  enabled: true
  storage:
    size: 20Gi
    className: "" # redis.storage.className, or else the cluster's default
    existingClaim: ""
  # Lets only the API and the workers connect.
  networkPolicy: true
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Needs redis.enabled=false.
externalRedis:
  # redis://[user@]host:port/db or redis+sentinel://host:port,host:port/master, with rediss for TLS.
  url: ""
  # In place of url, for one that holds a password, such as ?sentinelPassword=.
  urlSecret: { name: "", key: url }
  passwordSecret: { name: "", key: password }
  caSecret: { name: "", key: ca.crt }
  # How many replicas must confirm a write. Without it, 1 with Sentinel and otherwise 0.
  # replicas: 1

uninstall:
  # An attempt that is running at uninstall goes on to its end. Its Job then stays this long.
  keepJobsSeconds: 86400
