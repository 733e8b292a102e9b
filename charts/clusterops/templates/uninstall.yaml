{{- /* After the deletion and not before it: by then the workers have lost their rights, and can make no new Job. */ -}}
{{- define "clusterops.rules.uninstall" }}
- {apiGroups: [batch], resources: [jobs], verbs: [list, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list, patch, delete]}
{{- end }}

{{- $name := printf "%s-uninstall" (include "clusterops.name" .) }}
{{- $namespace := include "clusterops.jobNamespace" . }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "clusterops.labels" (list . "uninstall") | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
{{- $rules := include "clusterops.rules.uninstall" . }}
{{- include "clusterops.grant" (dict "root" . "purpose" "uninstall" "namespace" $namespace "rules" $rules "to" (list "uninstall") "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "clusterops.labels" (list . "uninstall") | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
    # Its output names the attempts that go on running.
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 270
  template:
    metadata:
      labels: {{- include "clusterops.labels" (list . "uninstall") | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "clusterops.pod" (list . .Values.podSecurityContext (omit .Values.worker "affinity")) | nindent 6 }}
      containers:
        - name: release-jobs
          image: {{ include "clusterops.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [clusterops]
          args:
            - release-jobs
            - --job-namespace={{ $namespace }}
            - --selector=clusterops.io/release={{ include "clusterops.release" . }}
            - --keep-seconds={{ int .Values.uninstall.keepJobsSeconds }}
          resources: {{- toYaml .Values.worker.resources | nindent 12 }}
          {{- include "clusterops.containerSecurity" . | nindent 10 }}
