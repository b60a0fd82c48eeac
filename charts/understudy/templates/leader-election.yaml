apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "understudy.name" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "understudy.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # The uid of the operator's namespace tells this install from any other.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ .Release.Namespace | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "understudy.name" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "understudy.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "understudy.name" . }}-leader-election
subjects:
  - kind: ServiceAccount
    name: {{ include "understudy.name" . }}
    namespace: {{ .Release.Namespace | quote }}
