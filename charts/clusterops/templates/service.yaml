apiVersion: v1
kind: Service
metadata:
  name: {{ include "clusterops.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "clusterops.labels" (list . "api") | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "clusterops.selector" (list . "api") | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.service.port }}
      targetPort: api
      appProtocol: {{ empty .Values.api.tlsSecret | ternary "http" "https" }}
