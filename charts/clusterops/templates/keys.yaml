{{- if not .Values.keys.existingSecret }}
{{- $name := include "clusterops.keysSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
  {{- $stem := include "clusterops.name" . }}
  {{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-redis-0" $stem) }}
  {{- if or $claim (lookup "apps/v1" "Deployment" .Release.Namespace (printf "%s-api" $stem)) }}
    {{- fail (printf "This release has data, but the Secret %q is missing, and new keys could not open it. Restore the Secret, or set keys.existingSecret. To start afresh, uninstall and delete Redis's volume claim." $name) }}
  {{- end }}
  {{- $data = dict }}
  {{- range list "admin-token" "encryption-key" "redis-password" }}
    {{- $_ := set $data . (randAlphaNum 48 | b64enc) }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "clusterops.labels" (list . "keys") | nindent 4 }}
  annotations:
    # Redis's data outlives an uninstall, and is of no use without its key.
    helm.sh/resource-policy: keep
# A tool that renders without the cluster makes new keys each time. This refuses them.
immutable: true
data: {{- toYaml $data | nindent 2 }}
{{- end }}
