{{- if not .Values.jobs.namespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "clusterops.jobNamespace" . }}
  labels: {{- include "clusterops.labels" (list . "jobs") | nindent 4 }}
  annotations:
    # Deleting it would kill running attempts, and take people's own Secrets with it.
    helm.sh/resource-policy: keep
{{- end }}
