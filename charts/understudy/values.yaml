crds:
  # Install and upgrade the CustomResourceDefinitions with the chart. An uninstall leaves them.
  # Only one release in a Kubernetes cluster can own them.
  install: true

# The operator's image. Replicator pods run the same one.
image:
  repository: understudy
  # Empty: the chart's appVersion.
  tag: ""
  # For example sha256:0123…. When set, it is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# Pull Secrets for the image, as in [{name: registry}]. Replicator pods name them too,
# so they must also exist in each namespace where replicators run.
imagePullSecrets: []

# Operator pods. One leads at a time; the others wait for its Lease.
replicas: 2

# The region that the operator runs in, as Clusters name it in spec.region.
# With it, an alert can tell when the operator sits in the active region.
region: ""

# The namespaces whose resources the operator manages, with a Role in each.
# Empty: all namespaces, with a ClusterRole.
watchNamespaces: []

# Kinds of workload, besides Deployments and StatefulSets, that plans may scale,
# as in [{apiGroups: [argoproj.io], resources: [rollouts]}].
workloadRules: []

# The hosts (exact, or "*.suffix") and ports of brokers, advertised ones included, their metrics and token URLs.
# Empty: any. Link-local addresses are always refused.
allowedHosts: []
allowedPorts: []

# The namespaces that may use the operator's own cloud identity: for a bucket that names no Secret, or for Amazon MSK.
podIdentityNamespaces: []

# The ServiceAccounts that a link's pod.serviceAccountName may name, in the namespace of either site.
# Empty: none, except that a link which uses a pod identity may name any.
replicatorServiceAccounts: []

# The priority classes, and the annotations' keys (exact, or "example.com/*"), that a link's pod may have. Empty: none.
replicatorPriorityClasses: []
replicatorAnnotations: []

# The domains, such as dr.example.com, below which any plan may publish its alias.dnsName. Empty: none.
allowedDnsSuffixes: []

# One of debug, info, warn, error.
logLevel: info

# The requests suit 200 links, or one of 10,000 partitions, and the limit 1,000 links; see docs/benchmarks.md.
resources:
  requests:
    cpu: 250m
    memory: 320Mi
  limits:
    memory: 1Gi

# Extra labels and annotations for the operator's pods, for example to scrape /metrics on port 8080.
podLabels: {}
podAnnotations: {}

serviceAccount:
  annotations: {}

# The two security contexts meet the "restricted" Pod Security Standard.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Where the operator's pods run. Keep them out of the region they protect.
nodeSelector: {}
tolerations: []
affinity: {}
# Empty: spread over zones and nodes, where there are several.
topologySpreadConstraints: []
# A high priority keeps the operator running when a failover fills the cluster.
priorityClassName: ""

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# Closes the operator's pods to all but scrapes.
networkPolicy:
  enabled: false
  # The peers that may reach /metrics, as in a NetworkPolicy's `from`. Empty: any pod in the cluster.
  metricsFrom: []
  # A NetworkPolicy's egress rules. They must allow DNS, every site's API server, the brokers and any tokenUrl.
  # Empty: egress is not limited.
  egress: []

# Each `labels` is for the selector by which your Prometheus or Grafana finds the object.
monitoring:
  # PodMonitors for the operator and the replicators. Needs the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    labels: {}
    interval: 15s
    # Where to look for replicator pods. Empty: all namespaces.
    replicatorNamespaces: []
  # A PrometheusRule with the alerts. Needs the Prometheus Operator's CRDs.
  rules:
    enabled: false
    labels: {}
    # Where your copy of the alerts' runbook is served. Each alert links to its entry there.
    runbookUrl: ""
  # A ConfigMap with the Grafana dashboard.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
