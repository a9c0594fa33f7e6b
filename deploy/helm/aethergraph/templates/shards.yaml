{{- /* A StatefulSet for each shard, so that a rollout or a drain takes one replica of it at a time. */}}
{{- include "aethergraph.check" . }}
{{- range $set := .Values.shards }}
{{- /* Elections, streams and filling a volume are only for the pods that have the whole graph. */}}
{{- $values := deepCopy $.Values }}
{{- $own := dict "replicas" 1 "extraArgs" list "initContainers" list "etcd" dict "kafka" dict "datagrams" dict }}
{{- range $key, $value := $own }}
{{- $_ := set $values $key $value }}
{{- end }}
{{- range $key, $value := omit $set "storage" }}
{{- $_ := set $values $key $value }}
{{- end }}
{{- $_ := mergeOverwrite $values.storage ($set.storage | default dict) }}
{{- range $index := until (int $set.count) }}
{{- $role := list (printf "--shard=%d/%v" $index $set.count) }}
{{- if not $.Values.readOnly }}
{{- $role = append $role (printf "--follow=%s" (include "aethergraph.wholeAddresses" $)) }}
{{- end }}
{{- $labels := printf "%s\napp.kubernetes.io/component: shard-%d-of-%v" (include "aethergraph.shardLabels" $) $index $set.count }}
---
{{ include "aethergraph.statefulSet" (dict
  "name" (include "aethergraph.shardName" (list $ $index $set.count)) "labels" $labels
  "service" (printf "%s-shards" (include "aethergraph.name" $))
  "role" $role "Values" $values "Release" $.Release "Chart" $.Chart
) }}
{{- end }}
{{- end }}
