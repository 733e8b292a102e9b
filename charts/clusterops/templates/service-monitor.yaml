{{- if .Values.serviceMonitor.enabled }}
{{- range list "api" "worker" }}
---
# Apart from the API's Service, which may be a load balancer: this port asks for no token.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "clusterops.name" $ }}-{{ . }}-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "clusterops.labels" (list $ .) | nindent 4 }}
    clusterops.io/metrics: "true"
spec:
  clusterIP: None
  # The metrics matter most while Redis is away.
  publishNotReadyAddresses: true
  selector: {{- include "clusterops.selector" (list $ .) | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "clusterops.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- $labels := include "clusterops.labels" (list . "metrics") | fromYaml }}
  labels: {{- merge $labels (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
      clusterops.io/metrics: "true"
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
