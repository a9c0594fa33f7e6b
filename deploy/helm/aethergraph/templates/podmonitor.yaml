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
    {{- if .Values.shards }}
    matchLabels: {app.kubernetes.io/name: {{ .Chart.Name }}}
    matchExpressions:
      - key: app.kubernetes.io/instance
        operator: In
        values: [{{ quote .Release.Name }}, {{ .Release.Name }}-shards]
    {{- else }}
    matchLabels: {{- include "aethergraph.labels" . | nindent 6 }}
    {{- end }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
