{{/* Short enough for every suffix, and for the StatefulSet's revision label. */}}
{{- define "clusterops.name" -}}
{{- $name := ternary .Release.Name (printf "%s-clusterops" .Release.Name) (contains "clusterops" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 45 -}}
{{- $name = printf "%s-%s" (trunc 36 $name | trimSuffix "-") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* Tells this release from one of the same name elsewhere, in a namespace that both use. Fits in a label. */}}
{{- define "clusterops.release" -}}
{{- $id := printf "%s.%s" .Release.Namespace .Release.Name -}}
{{- ternary $id (sha256sum $id | trunc 40) (le (len $id) 63) -}}
{{- end -}}

{{- define "clusterops.jobNamespace" -}}
{{- .Values.jobs.namespace | default (printf "%s-jobs" (include "clusterops.name" .)) -}}
{{- end -}}

{{- define "clusterops.sourceNamespaces" -}}
{{- join "," .Values.jobs.sourceNamespaces | default (include "clusterops.jobNamespace" .) -}}
{{- end -}}

{{/* Where objects of clusterops.io are served. Empty without custom resources. */}}
{{- define "clusterops.objectNamespaces" -}}
{{- if (.Values.customResources).enabled -}}
{{- join "," .Values.customResources.namespaces | default (include "clusterops.sourceNamespaces" .) -}}
{{- end -}}
{{- end -}}

{{/* All whose ConfigMaps and Secrets the service may read. */}}
{{- define "clusterops.readNamespaces" -}}
{{- printf "%s,%s" (include "clusterops.sourceNamespaces" .) (include "clusterops.objectNamespaces" .) | splitList "," | compact | uniq | join "," -}}
{{- end -}}

{{- define "clusterops.keysSecret" -}}
{{- .Values.keys.existingSecret | default (printf "%s-keys" (include "clusterops.name" .)) -}}
{{- end -}}

{{/* Empty if not. After an upgrade from 0.1.0 with --reuse-values, there are no values for it. */}}
{{- define "clusterops.hasOwnArchive" -}}
{{- if and (.Values.archive).enabled (not .Values.logArchive.url) }}true{{ end -}}
{{- end -}}

{{- define "clusterops.image" -}}
{{- .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}

{{/* These two take (list $ COMPONENT). */}}
{{- define "clusterops.selector" -}}
app.kubernetes.io/name: clusterops
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "clusterops.labels" -}}
{{ include "clusterops.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}
