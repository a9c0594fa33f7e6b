{{/*
Each flag that names a file, with the Secret and the key that hold it. The file is named as the key,
unless it has a `path`.
*/}}
{{- define "aethergraph.secretFiles" -}}
{{- with .Values.tls.secret }}
tls-cert: {secret: {{ quote . }}, key: tls.crt}
tls-key: {secret: {{ quote . }}, key: tls.key}
{{- end }}
{{- with .Values.tls.clientCaSecret }}
tls-client-ca: {secret: {{ quote . }}, key: ca.crt}
{{- end }}
{{- with .Values.tls.caSecret }}
peer-tls-ca: {secret: {{ quote . }}, key: ca.crt, path: peer-ca.crt}
{{- end }}
{{- with .Values.tokens.secret }}
token-file: {secret: {{ quote . }}, key: tokens}
{{- end }}
{{- with (.Values.etcd).caSecret }}
etcd-tls-ca: {secret: {{ quote . }}, key: ca.crt, path: etcd-ca.crt}
{{- end }}
{{- with (.Values.etcd).clientSecret }}
etcd-tls-cert: {secret: {{ quote . }}, key: tls.crt, path: etcd.crt}
etcd-tls-key: {secret: {{ quote . }}, key: tls.key, path: etcd.key}
{{- end }}
{{- with .Values.kafka.caSecret }}
kafka-option=ssl.ca.location: {secret: {{ quote . }}, key: ca.crt, path: kafka-ca.crt}
{{- end }}
{{- with .Values.kafka.clientSecret }}
{{- $key := $.Values.kafka.clientKeyPrefix | default "tls" }}
kafka-option=ssl.certificate.location: {secret: {{ quote . }}, key: {{ $key }}.crt, path: kafka.crt}
kafka-option=ssl.key.location: {secret: {{ quote . }}, key: {{ $key }}.key, path: kafka.key}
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
- --{{ $flag }}=/etc/aethergraph/{{ $file.path | default $file.key }}
{{- end }}
{{- range .role }}
- {{ quote . }}
{{- end }}
{{- with .Values.tls.serverName }}
- --peer-server-name={{ . }}
{{- end }}
{{- with (.Values.etcd).serverName }}
- --etcd-server-name={{ . }}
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
{{- with .Values.kafka.protocol }}
- --kafka-option=security.protocol={{ . }}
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
