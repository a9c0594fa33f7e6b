{{/*
A StatefulSet of daemons, either of the whole graph or of one shard. It takes a dictionary of
  name, labels, service: its own name and labels, and the name of its headless Service;
  role: the flags that say what its daemons hold, and whom they follow;
  Values, Release, Chart: as in any template, but with the values that apply to these pods.
*/}}
{{- define "aethergraph.statefulSet" -}}
{{- $secretFiles := include "aethergraph.secretFiles" . | fromYaml }}
{{- $cluster := (.Values.etcd).endpoints }}
{{- /* Whether its pods stand in for each other, so that they should not be lost together. */}}
{{- $guarded := and .role (gt (int .Values.replicas) 1) }}
{{- $resources := deepCopy .Values.resources }}
{{- with .Values.rdma.resource }}
{{- $resources = merge $resources (dict "limits" (dict . 1)) }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .name }}
  labels: {{- .labels | nindent 4 }}
spec:
  serviceName: {{ .service }}
  replicas: {{ .Values.replicas }}
  # In order, a member that restarts could wait forever for a later one that has every write.
  podManagementPolicy: Parallel
  {{- if $cluster }}
  # A member is ready a moment before it is in sync, and a rollout must not stop the next until then.
  minReadySeconds: 10
  {{- end }}
  selector:
    matchLabels: {{- .labels | nindent 6 }}
  template:
    metadata:
      labels: {{- .labels | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      {{- if and $guarded .Values.spread }}
      topologySpreadConstraints:
        {{- range $key, $otherwise := .Values.spread }}
        - topologyKey: {{ $key }}
          whenUnsatisfiable: {{ $otherwise }}
          maxSkew: 1
          labelSelector:
            matchLabels: {{- $.labels | nindent 14 }}
        {{- end }}
      {{- end }}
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
          {{- if $cluster }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          {{- end }}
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
            # The whole volume, because a file that is mounted by subPath is never renewed.
            - {name: secrets, mountPath: /etc/aethergraph, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.storage.claim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
        {{- end }}
        {{- with $secretFiles }}
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range . }}
              - secret:
                  name: {{ quote .secret }}
                  items: [{key: {{ .key }}, path: {{ .path | default .key }}}]
              {{- end }}
        {{- end }}
        {{- if .Values.hugePages }}
        - name: huge-pages
          hostPath: {path: /sys/kernel/mm/transparent_hugepage, type: Directory}
        {{- end }}
  {{- if not .Values.storage.claim }}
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
  {{- end }}
{{- if $guarded }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  labels: {{- .labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- .labels | nindent 6 }}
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
