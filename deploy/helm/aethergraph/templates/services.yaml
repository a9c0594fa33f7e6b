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
---
# Gives each pod a name, for a client's list of replicas.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "aethergraph.name" . }}-pods
  labels: {{- include "aethergraph.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "aethergraph.labels" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .Values.ports.grpc }}, targetPort: grpc}
    - {name: metrics, port: {{ .Values.ports.metrics }}, targetPort: metrics}
