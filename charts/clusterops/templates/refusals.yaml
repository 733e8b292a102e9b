{{- /* Values that are each valid, but wrong together. This renders nothing. */ -}}

{{- $reachable := append (include "clusterops.readNamespaces" . | splitList ",") (include "clusterops.jobNamespace" .) -}}
{{- if and (has .Release.Namespace $reachable) (not .Values.jobs.allowReleaseNamespace) -}}
  {{- fail (printf "jobs.namespace, jobs.sourceNamespaces or customResources.namespaces names %q, which holds the service's own keys, so operations could read them. Use another namespace, or set jobs.allowReleaseNamespace=true." .Release.Namespace) -}}
{{- end -}}

{{- $external := .Values.externalRedis -}}
{{- $urls := compact (list $external.url $external.urlSecret.name) -}}
{{- if and .Values.redis.enabled (or $urls $external.passwordSecret.name $external.caSecret.name) -}}
  {{- fail "externalRedis is set, but so is the bundled Redis. Set redis.enabled=false." -}}
{{- end -}}
{{- if and (not .Values.redis.enabled) (ne (len $urls) 1) -}}
  {{- fail "With redis.enabled=false, set exactly one of externalRedis.url and externalRedis.urlSecret.name." -}}
{{- end -}}
{{- if and $external.caSecret.name $external.url (not (hasPrefix "rediss" $external.url)) -}}
  {{- fail "externalRedis.caSecret is set, but externalRedis.url asks for no TLS. Begin it with rediss." -}}
{{- end -}}

{{- if and .Values.ingress.enabled (not .Values.ingress.host) -}}
  {{- fail "ingress.enabled needs ingress.host." -}}
{{- end -}}

{{- $logins := compact (list .Values.vault.role .Values.vault.tokenSecret.name) -}}
{{- if ne (len $logins) (empty .Values.vault.address | ternary 0 1) -}}
  {{- fail "vault.address goes with exactly one of vault.role and vault.tokenSecret.name." -}}
{{- end -}}

{{- $archive := .Values.logArchive -}}
{{- $bucketKeys := compact (list $archive.accessKeySecret.name $archive.secretKeySecret.name) -}}
{{- if and $bucketKeys (or (eq (len $bucketKeys) 1) (empty $archive.url)) -}}
  {{- fail "logArchive.accessKeySecret.name and logArchive.secretKeySecret.name go together, and need logArchive.url." -}}
{{- end -}}

{{- $oidc := list (empty .Values.oidc.issuer) (empty .Values.oidc.audience) (empty .Values.oidc.roles) -}}
{{- if gt (len (uniq $oidc)) 1 -}}
  {{- fail "oidc.issuer, oidc.audience and oidc.roles go together." -}}
{{- end -}}
