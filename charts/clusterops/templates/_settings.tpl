{{/* The variables that the API and the workers must agree on. */}}
{{- define "clusterops.settings" -}}
{{- $jobs := .Values.jobs -}}
{{- $plain := dict
  "host" "0.0.0.0"
  "metricsPort" 9090
  "runner" "kubernetes"
  "jobNamespace" (include "clusterops.jobNamespace" .)
  "sourceNamespaces" (include "clusterops.sourceNamespaces" .)
  "defaultImage" $jobs.defaultImage
  "toolsImage" (include "clusterops.image" .)
  "podImagePullSecrets" $jobs.imagePullSecrets
  "podServiceAccount" $jobs.serviceAccount
  "podNodeSelector" $jobs.nodeSelector
  "podTolerations" (empty $jobs.tolerations | ternary "" (toJson $jobs.tolerations))
  "podSecurityContext" (empty $jobs.securityContext | ternary "" (toJson $jobs.securityContext))
  "podLabels" (merge (dict "clusterops.io/release" (include "clusterops.release" .)) ($jobs.labels | default dict))
  "podAnnotations" $jobs.annotations
-}}
{{- $keys := include "clusterops.keysSecret" . -}}
{{- $secret := dict
  "encryptionKey" (dict "name" $keys "key" "encryption-key")
  "otherEncryptionKeys" (dict "name" $keys "key" "other-encryption-keys" "optional" true)
-}}

{{- if .Values.redis.enabled -}}
  {{- $_ := set $plain "redisUrl" (printf "redis://%s-redis:6379" (include "clusterops.name" .)) -}}
  {{- $_ = set $secret "redisPassword" (dict "name" $keys "key" "redis-password") -}}
{{- else -}}
  {{- $redis := .Values.externalRedis -}}
  {{- $_ := set $plain "redisUrl" $redis.url -}}
  {{- $_ = set $plain "redisReplicas" $redis.replicas -}}
  {{- if $redis.caSecret.name }}{{ $_ = set $plain "redisCa" "/etc/clusterops/redis/ca.crt" }}{{ end -}}
  {{- if $redis.urlSecret.name }}{{ $_ = set $secret "redisUrl" $redis.urlSecret }}{{ end -}}
  {{- if $redis.passwordSecret.name }}{{ $_ = set $secret "redisPassword" $redis.passwordSecret }}{{ end -}}
{{- end -}}

{{- $proxy := .Values.proxy | default dict -}}
{{- $_ := set $plain "noProxy" $proxy.noProxy -}}
{{- range $name := list "httpsProxy" "httpProxy" -}}
  {{- if ($proxy.urlSecret).name }}{{ $_ := set $secret $name $proxy.urlSecret }}{{ else }}{{ $_ := set $plain $name $proxy.url }}{{ end -}}
{{- end -}}
{{- if (.Values.caSecret).name }}{{ $_ := set $plain "caFile" "/etc/clusterops/private/ca.crt" }}{{ end -}}

{{- if .Values.logArchive.url -}}
  {{- $archive := .Values.logArchive -}}
  {{- $_ := set $plain "logArchive" $archive.url -}}
  {{- $_ = set $plain "logArchiveRegion" $archive.region -}}
  {{- if $archive.accessKeySecret.name }}{{ $_ = set $secret "logArchiveAccessKey" $archive.accessKeySecret }}{{ end -}}
  {{- if $archive.secretKeySecret.name }}{{ $_ = set $secret "logArchiveSecretKey" $archive.secretKeySecret }}{{ end -}}
  {{- if $archive.caSecret.name }}{{ $_ = set $plain "logArchiveCa" "/etc/clusterops/archive/ca.crt" }}{{ end -}}
{{- end -}}

{{- if include "clusterops.hasOwnArchive" . -}}
  {{- /* A name that ends in .svc is never reached through a proxy. */ -}}
  {{- $_ := set $plain "logArchive" (printf "http://%s-archive.%s.svc:9000" (include "clusterops.name" .) .Release.Namespace) -}}
  {{- $_ = set $plain "logArchiveAccessKey" "clusterops" -}}
  {{- $_ = set $secret "logArchiveSecretKey" $secret.encryptionKey -}}
{{- end -}}

{{- if (.Values.customResources).enabled -}}
  {{- $objects := .Values.customResources -}}
  {{- $_ := set $plain "customResources" true -}}
  {{- $_ = set $plain "customResourceNamespaces" (include "clusterops.objectNamespaces" .) -}}
  {{- $_ = set $plain "customResourceGrants" (join "," $objects.grants | default "none") -}}
  {{- $_ = set $plain "publishKubeconfigs" $objects.publishKubeconfigs -}}
{{- end -}}

{{- if .Values.vault.address -}}
  {{- $vault := .Values.vault -}}
  {{- range $field := list "address" "namespace" "role" "authMount" "mount" "folder" -}}
    {{- $_ := set $plain (printf "vault%s" (title $field)) (get $vault $field) -}}
  {{- end -}}
  {{- if $vault.caSecret.name }}{{ $_ := set $plain "vaultCa" "/etc/clusterops/vault/ca.crt" }}{{ end -}}
  {{- if $vault.tokenSecret.name }}{{ $_ := set $secret "vaultToken" $vault.tokenSecret }}{{ end -}}
{{- end -}}

{{- if .Values.oidc.issuer -}}
  {{- $oidc := .Values.oidc -}}
  {{- range $field := list "issuer" "audience" "userClaim" "discoveryUrl" -}}
    {{- $_ := set $plain (printf "oidc%s" (title $field)) (get $oidc $field) -}}
  {{- end -}}
  {{- $_ := set $plain "oidcRoles" (toJson $oidc.roles) -}}
  {{- if $oidc.inCluster -}}
    {{- $_ = set $plain "oidcDiscoveryUrl" ($oidc.discoveryUrl | default "https://kubernetes.default.svc/.well-known/openid-configuration") -}}
    {{- $_ = set $plain "oidcCa" "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt" -}}
    {{- $_ = set $plain "oidcTokenFile" "/var/run/secrets/kubernetes.io/serviceaccount/token" -}}
  {{- end -}}
  {{- if $oidc.caSecret.name }}{{ $_ = set $plain "oidcCa" "/etc/clusterops/oidc/ca.crt" }}{{ end -}}
{{- end -}}

{{- range $name, $value := merge $plain (.Values.settings | default dict) }}
{{- /* As JSON, since a large number would otherwise be written with an exponent. */}}
{{- $text := toJson $value }}
{{- if kindIs "string" $value }}{{ $text = $value }}{{ else if kindIs "slice" $value }}{{ $text = join "," $value }}{{ end }}
{{- if not (has $text (list "" "{}" "null")) }}
- name: CLUSTEROPS_{{ snakecase $name | upper }}
  value: {{ quote $text }}
{{- end }}
{{- end }}
{{- range $name, $reference := $secret }}
- name: CLUSTEROPS_{{ snakecase $name | upper }}
  valueFrom: {secretKeyRef: {{ toJson $reference }}}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}
