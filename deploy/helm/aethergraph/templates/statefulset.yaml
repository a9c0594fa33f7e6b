{{- /* The pods that have the whole graph. */}}
{{- $name := include "aethergraph.name" . }}
{{- $role := list }}
{{- include "aethergraph.check" . }}
{{- with (.Values.etcd).endpoints }}
{{- $cluster := $.Values.etcd.clusterName | default (printf "%s.%s" $.Release.Namespace $.Release.Name) }}
{{- $role = list
  (printf "--cluster=%s/%v" (join "," .) $cluster)
  (printf "--advertise=%s" (include "aethergraph.address" (list $ "$(POD_NAME)" "pods")))
}}
{{- end }}
{{ include "aethergraph.statefulSet" (dict
  "name" $name "labels" (include "aethergraph.labels" .) "service" (printf "%s-pods" $name)
  "role" $role "Values" .Values "Release" .Release "Chart" .Chart
) }}
