{{- define "clusterops.rules.runner" }}
- {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [create, list, watch, patch, delete]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
- {apiGroups: [""], resources: [secrets], verbs: [create, get, delete]}
- {apiGroups: [""], resources: [events], verbs: [list]}
{{- end }}

{{- define "clusterops.rules.sources" }}
- {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
{{- end }}

{{- range list "api" "worker" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "clusterops.name" $ }}-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "clusterops.labels" (list $ .) | nindent 4 }}
  {{- with (get $.Values .).serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- $rules := include "clusterops.rules.runner" . }}
{{- include "clusterops.grant" (dict "root" . "purpose" "runner" "namespace" (include "clusterops.jobNamespace" .) "rules" $rules "to" (list "worker")) }}

{{- $rules = include "clusterops.rules.sources" . }}
{{- range include "clusterops.readNamespaces" . | splitList "," }}
{{- include "clusterops.grant" (dict "root" $ "purpose" "sources" "namespace" . "rules" $rules "to" (list "api" "worker")) }}
{{- end }}
