{{/*
A Role, bound to components' accounts. Takes a dict of root, purpose, namespace, rules, to and annotations.
With no namespace, it is a ClusterRole.
*/}}
{{- define "clusterops.grant" -}}
{{- $name := printf "clusterops:%s:%s" (include "clusterops.release" .root) .purpose -}}
{{- $labels := include "clusterops.labels" (list .root .purpose) | fromYaml -}}
{{- $metadata := dict "name" $name "labels" $labels -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  {{- range .to }}
  - kind: ServiceAccount
    name: {{ include "clusterops.name" $.root }}-{{ . }}
    namespace: {{ $.root.Release.Namespace | quote }}
  {{- end }}
{{- end -}}
