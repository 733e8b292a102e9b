{{- if (.Values.customResources).enabled }}
{{- $own := .Values.customResources }}
{{- if not (hasKey $own "grants") }}{{ fail "customResources has no defaults. Upgrade with --reset-then-reuse-values." }}{{ end }}
{{- $resources := dict "kubean.io" list "clusterops.io" list }}
{{- $names := list }}

{{- range compact (.Files.Lines "files/definitions.jsonl") }}
{{- $definition := fromJson . }}
{{- $group := $definition.spec.group }}
{{- $names = append $names $definition.metadata.name }}
{{- $_ := set $resources $group (append (get $resources $group) $definition.spec.names.plural) }}
{{- if has $group $own.definitions }}
{{- /* One that someone else installed, such as kubean, is used as it is. */}}
{{- $installed := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $definition.metadata.name }}
{{- $release := dig "metadata" "annotations" dict $installed }}
{{- $isOurs := and (eq (get $release "meta.helm.sh/release-name") $.Release.Name) (eq (get $release "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or (not $installed) $isOurs }}
{{- /* Deleting a definition would delete all of its objects. */}}
{{- $_ = set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
{{- end }}

{{- $served := dict }}
{{- range $group, $plurals := $resources }}
{{- $statuses := list }}
{{- range $plurals }}{{ $statuses = append $statuses (printf "%s/status" .) }}{{ end }}
{{- $_ := set $served $group (list
  (dict "apiGroups" (list $group) "resources" $plurals "verbs" (list "get" "list" "watch" "patch"))
  (dict "apiGroups" (list $group) "resources" $statuses "verbs" (list "patch"))
) }}
{{- end }}

{{- $grant := dict "root" . "to" (list "worker") }}
{{- $rules := concat (get $served "kubean.io") (list
  (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "resourceNames" $names "verbs" (list "get"))
  (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "resourceNames" (list "kubean-controller") "verbs" (list "list"))
  (dict "apiGroups" (list "apps") "resources" (list "deployments") "resourceNames" (list "kubean") "verbs" (list "list"))
) }}
{{- include "clusterops.grant" (merge (dict "purpose" "kubean" "rules" (toYaml $rules)) $grant) }}

{{- $namespaces := include "clusterops.objectNamespaces" . | splitList "," }}
{{- range $namespaces }}
{{- include "clusterops.grant" (merge (dict "purpose" "objects" "namespace" . "rules" (toYaml (get $served "clusterops.io"))) $grant) }}
{{- end }}

{{- /* Kubernetes keeps the events of cluster-scoped objects in `default`. */}}
{{- range append $namespaces "default" | uniq }}
{{- include "clusterops.grant" (merge (dict "purpose" "events" "namespace" . "rules" "- {apiGroups: [\"\"], resources: [events], verbs: [create]}") $grant) }}
{{- end }}

{{- $sources := include "clusterops.sourceNamespaces" . | splitList "," }}
{{- range $sources }}
{{- $rules = list (dict "apiGroups" (list "batch") "resources" (list "jobs") "verbs" (list "get")) (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list")) }}
{{- if eq . (first $sources) }}
{{- $kept := eq $own.publishKubeconfigs "secret" | ternary (list "configmaps" "secrets") (list "configmaps") }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" $kept "verbs" (list "create" "update" "delete")) }}
{{- end }}
{{- include "clusterops.grant" (merge (dict "purpose" "takeover" "namespace" . "rules" (toYaml $rules)) $grant) }}
{{- end }}
{{- end }}
