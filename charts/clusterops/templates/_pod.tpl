{{/* What every pod's spec has. Takes (list $ SECURITY-CONTEXT PLACEMENT). */}}
{{- define "clusterops.pod" -}}
{{- $root := first . -}}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- /* A Service named clusterops would otherwise set CLUSTEROPS_PORT to a URL. */ -}}
enableServiceLinks: false
securityContext: {{- mergeOverwrite $security (index . 1 | default dict) | toYaml | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "clusterops.containerSecurity" -}}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end -}}
