{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "aethergraph.name" . }}
  labels:
    {{- include "aethergraph.labels" . | nindent 4 }}
    {{- range $name, $value := .Values.podMonitor.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
spec:
  # Makes the job "aethergraph", which the alert rules expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "aethergraph.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
