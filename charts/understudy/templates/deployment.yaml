{{- $pullSecrets := list }}
{{- range .Values.imagePullSecrets }}
{{- $pullSecrets = append $pullSecrets .name }}
{{- end }}
{{- /* A second spread constraint would not do for zones: on nodes that name no zone, it turns the first one off. */}}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- if not (or .Values.topologySpreadConstraints $affinity.podAntiAffinity) }}
{{- $own := dict "matchLabels" (include "understudy.selectorLabels" . | fromYaml) }}
{{- $term := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" $own) }}
{{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $term)) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "understudy.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "understudy.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "understudy.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "understudy.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "understudy.name" . }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "understudy.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --replicator-image={{ include "understudy.image" . }}
            - --lease-namespace={{ .Release.Namespace }}
            - --listen-host=$(POD_IP)
            - --listen-port=8080
            - --log-level={{ .Values.logLevel }}
            {{- with .Values.region }}
            - {{ printf "--region=%s" . | quote }}
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.allowedHosts }}
            - {{ printf "--allowed-hosts=%s" (join "," .) | quote }}
            {{- end }}
            {{- with .Values.allowedPorts }}
            - --allowed-ports={{ join "," . }}
            {{- end }}
            {{- with .Values.podIdentityNamespaces }}
            - --pod-identity-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.replicatorServiceAccounts }}
            - --replicator-service-accounts={{ join "," . }}
            {{- end }}
            {{- with .Values.replicatorPriorityClasses }}
            - {{ printf "--replicator-priority-classes=%s" (join "," .) | quote }}
            {{- end }}
            {{- with .Values.replicatorAnnotations }}
            - {{ printf "--replicator-annotations=%s" (join "," .) | quote }}
            {{- end }}
            {{- with .Values.allowedDnsSuffixes }}
            - {{ printf "--allowed-dns-suffixes=%s" (join "," .) | quote }}
            {{- end }}
            {{- with $pullSecrets }}
            - --image-pull-secrets={{ join "," . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # These keep V8's young generation and helper threads small.
            - name: NODE_OPTIONS
              value: --max-semi-space-size=8 --v8-pool-size=1
          ports:
            # The probes and /metrics.
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "understudy.selectorLabels" $ | nindent 14 }}
        {{- end }}
      {{- with $affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
