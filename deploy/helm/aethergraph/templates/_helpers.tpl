{{/* A StatefulSet's name must leave room for a hash of 11 characters in a label of 63. */}}
{{- define "aethergraph.name" -}}
{{ .Release.Name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "aethergraph.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "aethergraph.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Shards are an instance of their own, so that no selector of the whole graph's pods takes them. */}}
{{- define "aethergraph.shardLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}-shards
{{- end }}

{{/*
The name of a shard's StatefulSet, given (list $ INDEX COUNT). Since it has the count, a new count
gets new volumes.
*/}}
{{- define "aethergraph.shardName" -}}
{{ include "aethergraph.name" (first .) }}-shard-{{ index . 1 }}-of-{{ index . 2 }}
{{- end }}

{{/* The address of a pod, given (list $ POD SERVICE), where SERVICE is "pods" or "shards". */}}
{{- define "aethergraph.address" -}}
{{- $top := first . -}}
{{ index . 1 }}.{{ include "aethergraph.name" $top }}-{{ index . 2 }}.{{ $top.Release.Namespace }}.svc:{{ $top.Values.ports.grpc }}
{{- end }}

{{/* The addresses of the pods that have the whole graph, with commas between them. */}}
{{- define "aethergraph.wholeAddresses" -}}
{{- $found := list }}
{{- range until (int .Values.replicas) }}
{{- $pod := printf "%s-%d" (include "aethergraph.name" $) . }}
{{- $found = append $found (include "aethergraph.address" (list $ $pod "pods")) }}
{{- end }}
{{- join "," $found }}
{{- end }}

{{/* Each list that a client may connect to, by its name. Shards come with whom they follow. */}}
{{- define "aethergraph.addressLists" -}}
{{- $whole := include "aethergraph.wholeAddresses" . }}
{{- with $whole }}
whole: {{ quote . }}
{{- end }}
{{- range $set := .Values.shards }}
{{- $found := list }}
{{- if not $.Values.readOnly }}
{{- $found = list $whole }}
{{- end }}
{{- range $index := until (int $set.count) }}
{{- range until (int (dig "replicas" 1 $set)) }}
{{- $pod := printf "%s-%d" (include "aethergraph.shardName" (list $ $index $set.count)) . }}
{{- $found = append $found (include "aethergraph.address" (list $ $pod "shards")) }}
{{- end }}
{{- end }}
shards-{{ $set.count }}: {{ join "," $found | quote }}
{{- end }}
{{- end }}
