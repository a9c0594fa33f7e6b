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

{{/* Each flag that names a file, with the Secret and the key that hold it. */}}
{{- define "aethergraph.secretFiles" -}}
{{- with .Values.tls.secret }}
tls-cert: {secret: {{ quote . }}, key: tls.crt}
tls-key: {secret: {{ quote . }}, key: tls.key}
{{- end }}
{{- with .Values.tls.clientCaSecret }}
tls-client-ca: {secret: {{ quote . }}, key: ca.crt}
{{- end }}
{{- with .Values.tokens.secret }}
token-file: {secret: {{ quote . }}, key: tokens}
{{- end }}
{{- with .Values.kafka.configSecret }}
kafka-config: {secret: {{ quote . }}, key: kafka.conf}
{{- end }}
{{- with .Values.datagrams.keySecret }}
datagram-key-file: {secret: {{ quote . }}, key: datagram.key}
{{- end }}
{{- end }}

{{- define "aethergraph.args" -}}
- {{ printf "/var/lib/aethergraph/%s" .Values.storage.path | quote }}
- --listen={{ .Values.bindAddress }}:{{ .Values.ports.grpc }}
- --metrics={{ .Values.bindAddress }}:{{ .Values.ports.metrics }}
- --log-format=json
{{- range $flag, $file := include "aethergraph.secretFiles" . | fromYaml }}
- --{{ $flag }}=/etc/aethergraph/{{ $file.key }}
{{- end }}
{{- if .Values.insecure }}
- --insecure
{{- end }}
{{- if .Values.readOnly }}
- --read-only
{{- end }}
{{- with .Values.kafka.source }}
- --kafka={{ . }}
{{- end }}
{{- if .Values.datagrams.xdpInterface }}
- --xdp={{ .Values.datagrams.xdpInterface }}:{{ .Values.ports.datagrams }}
{{- else if .Values.datagrams.enabled }}
- --udp={{ .Values.bindAddress }}:{{ .Values.ports.datagrams }}
{{- end }}
{{- if .Values.rdma.resource }}
- --rdma={{ .Values.rdma.device }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- define "aethergraph.securityContext" -}}
{{- $added := list -}}
{{- if .Values.datagrams.xdpInterface }}
{{- $added = list "BPF" "IPC_LOCK" "NET_ADMIN" "NET_RAW" "PERFMON" }}
{{- else if .Values.rdma.resource }}
{{- $added = list "IPC_LOCK" }}
{{- end -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- with $added }}
  add: {{ toJson . }}
# Kubernetes makes added capabilities effective only for root.
runAsUser: 0
runAsNonRoot: false
{{- end }}
{{- end }}

{{/* Refuses at install time what would otherwise be a crashing pod, or replicas that differ. */}}
{{- define "aethergraph.check" -}}
{{- with .Values }}
{{- if not (or .insecure (and .tls.secret (or .tokens.secret .tls.clientCaSecret))) }}
{{- fail "set tls.secret with tokens.secret or tls.clientCaSecret, or else insecure=true" }}
{{- end }}
{{- if and .datagrams.xdpInterface (not .datagrams.enabled) }}
{{- fail "datagrams.xdpInterface needs datagrams.enabled=true" }}
{{- end }}
{{- if and .datagrams.enabled (not (or .datagrams.keySecret .insecure)) }}
{{- fail "datagrams need datagrams.keySecret, or else insecure=true" }}
{{- end }}
{{- if and .readOnly (or .kafka.source .datagrams.enabled) }}
{{- fail "with readOnly, the daemon can apply neither kafka.source nor datagrams" }}
{{- end }}
{{- if and (gt (int .replicas) 1) (not (or .readOnly .kafka.source)) }}
{{- fail "replicas do not share writes: set readOnly=true or kafka.source" }}
{{- end }}
{{- end }}
{{- end }}
