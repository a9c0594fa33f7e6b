{{- $cluster := (.Values.etcd).endpoints }}
{{- if not $cluster }}
# The first pod alone: a write or a snapshot belongs to one daemon, so calls must not be balanced.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "aethergraph.name" . }}
  labels: {{- include "aethergraph.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "aethergraph.labels" . | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ include "aethergraph.name" . }}-0
  ports:
    - {name: grpc, port: {{ .Values.ports.grpc }}, targetPort: grpc}
    {{- if .Values.datagrams.enabled }}
    - {name: datagrams, port: {{ .Values.ports.datagrams }}, targetPort: datagrams, protocol: UDP}
    {{- end }}
{{- end }}
---
# Gives each pod a name, for a client's list of replicas.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "aethergraph.name" . }}-pods
  labels: {{- include "aethergraph.labels" . | nindent 4 }}
spec:
  clusterIP: None
  {{- if $cluster }}
  # Members must reach each other in order to become ready, and one that lags still serves reads.
  publishNotReadyAddresses: true
  {{- end }}
  selector: {{- include "aethergraph.labels" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .Values.ports.grpc }}, targetPort: grpc}
    - {name: metrics, port: {{ .Values.ports.metrics }}, targetPort: metrics}
{{- if .Values.shards }}
---
# One Service names the pods of every set of shards, so a new set needs no new certificate.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "aethergraph.name" . }}-shards
  labels: {{- include "aethergraph.shardLabels" . | nindent 4 }}
spec:
  clusterIP: None
  # While there is no primary, shards are not ready, but still serve reads.
  publishNotReadyAddresses: true
  selector: {{- include "aethergraph.shardLabels" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .Values.ports.grpc }}, targetPort: grpc}
    - {name: metrics, port: {{ .Values.ports.metrics }}, targetPort: metrics}
{{- end }}
