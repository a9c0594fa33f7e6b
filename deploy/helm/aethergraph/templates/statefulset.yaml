{{- include "aethergraph.check" . }}
{{- $secretFiles := include "aethergraph.secretFiles" . | fromYaml }}
{{- $resources := deepCopy .Values.resources }}
{{- with .Values.rdma.resource }}
{{- $resources = merge $resources (dict "limits" (dict . 1)) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "aethergraph.name" . }}
  labels: {{- include "aethergraph.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "aethergraph.name" . }}-pods
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "aethergraph.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "aethergraph.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {{ toJson .Values.seccompProfile }}
      initContainers:
        {{- if .Values.hugePages }}
        - name: huge-pages
          image: {{ include "aethergraph.image" . | quote }}
          workingDir: /huge-pages
          command:
            - sh
            - -ec
            - |
              if grep -qF '[never]' enabled; then echo madvise >enabled; fi
              if grep -qF '[never]' shmem_enabled; then echo advise >shmem_enabled; fi
          securityContext: {privileged: true, runAsUser: 0, runAsNonRoot: false}
          volumeMounts:
            - {name: huge-pages, mountPath: /huge-pages}
        {{- end }}
        {{- range .Values.initContainers }}
        - {{ toJson . }}
        {{- end }}
      containers:
        - name: aethergraphd
          image: {{ include "aethergraph.image" . | quote }}
          args: {{- include "aethergraph.args" . | nindent 12 }}
          ports:
            - {name: grpc, containerPort: {{ .Values.ports.grpc }}}
            - {name: metrics, containerPort: {{ .Values.ports.metrics }}}
            {{- if .Values.datagrams.enabled }}
            - {name: datagrams, containerPort: {{ .Values.ports.datagrams }}, protocol: UDP}
            {{- end }}
          # The kubelet's gRPC probe has no TLS. This port is plain HTTP and opens before recovery,
          # so a long one is never taken for a hang.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $resources }}
          securityContext: {{- include "aethergraph.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/aethergraph}
            {{- if $secretFiles }}
            - {name: secrets, mountPath: /etc/aethergraph, readOnly: true}
            {{- end }}
      volumes:
        {{- with $secretFiles }}
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range . }}
              - secret:
                  name: {{ quote .secret }}
                  items: [{key: {{ .key }}, path: {{ .key }}}]
              {{- end }}
        {{- end }}
        {{- if .Values.hugePages }}
        - name: huge-pages
          hostPath: {path: /sys/kernel/mm/transparent_hugepage, type: Directory}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
