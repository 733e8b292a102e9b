{{/* A Role, bound to components' accounts. Takes a dict of root, purpose, namespace, rules, to and annotations. */}}
{{- define "clusterops.grant" -}}
{{- $name := printf "clusterops:%s:%s" (include "clusterops.release" .root) .purpose -}}
{{- $labels := include "clusterops.labels" (list .root .purpose) | fromYaml -}}
{{- $metadata := dict "name" $name "namespace" .namespace "labels" $labels -}}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  {{- range .to }}
  - kind: ServiceAccount
    name: {{ include "clusterops.name" $.root }}-{{ . }}
    namespace: {{ $.root.Release.Namespace | quote }}
  {{- end }}
{{- end -}}
