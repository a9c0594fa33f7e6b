{{- if or (.Values.etcd).endpoints .Values.shards }}
# What to give ag.connect, for a trainer's pod to take into its environment and split at the commas.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "aethergraph.name" . }}-addresses
  labels: {{- include "aethergraph.labels" . | nindent 4 }}
data: {{- include "aethergraph.addressLists" . | trim | nindent 2 }}
{{- end }}
