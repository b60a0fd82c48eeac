# What a remote site grants the operator. Apply it in the namespace where that site's workloads run:
#
#   kubectl --namespace shop apply -f site-access.yaml
#
# Then put a kubeconfig with this ServiceAccount's token in the Secret that the Cluster's
# site.kubeconfigSecretRef names, under the key "kubeconfig".
#
# Every "watch" is optional, and so is "list" on what is read with "get": what cannot be watched is polled.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: understudy-site
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: understudy-site
rules:
  # Credentials for replicators that run at this site.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  # Noticing at once that those credentials have changed. The operator asks only for the metadata of its own Secrets,
  # but the rule covers all of them. Without it, they are polled.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  # The alias.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch]
  # The alias's DNS name, if a plan has one.
  - apiGroups: [externaldns.k8s.io]
    resources: [dnsendpoints]
    verbs: [get, list, watch, create, patch, delete]
  # Restarting producers.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, patch]
  # Running replicators.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  # Stopping and starting consumers.
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [patch]
  # Seeing that pods have exited, for fence: workloads. Without this, a move may wait out their grace period.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Replacing a replicator whose node has died. Without this, a person must delete its pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # Pausing autoscalers on the standby. Without these rules, the plan says that autoscalers are not checked.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch, patch]
  # For a Cluster with spec.strimzi: reading its Kafka, making the replicators' users, and pausing the standby's.
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkas]
    verbs: [get]
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkausers]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkatopics]
    verbs: [list, watch, patch]
  # For each other kind of workload that a plan lists:
  # - apiGroups: [argoproj.io]
  #   resources: [rollouts, rollouts/scale]
  #   verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: understudy-site
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: understudy-site
subjects:
  - kind: ServiceAccount
    name: understudy-site
