{{- /* A Role in each watched namespace, or one ClusterRole, for which the empty name stands. */}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "understudy.name" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "understudy.labels" $ | nindent 4 }}
rules:
  # Patch is for finalizers; the operator never writes a spec.
  - apiGroups: [understudy.dev]
    resources: [clusters, remotes, replicationlinks, failoverplans]
    verbs: [list, watch, patch]
  - apiGroups: [understudy.dev]
    resources: [clusters/status, remotes/status, replicationlinks/status, failoverplans/status]
    verbs: [patch]
  # Admin logins, CAs and kubeconfigs are read; replicators' credentials are written.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The alias.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch]
  {{- if $.Values.allowedDnsSuffixes }}
  # The alias's DNS name.
  - apiGroups: [externaldns.k8s.io]
    resources: [dnsendpoints]
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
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
  {{- range $.Values.workloadRules }}
  - apiGroups: {{ toJson .apiGroups }}
    resources:
      {{- range .resources }}
      - {{ quote . }}
      - {{ printf "%s/scale" . | quote }}
      {{- end }}
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "understudy.name" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "understudy.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "understudy.name" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "understudy.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
