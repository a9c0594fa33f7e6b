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
{{- if and (gt (int .replicas) 1) (not (or .readOnly .kafka.source (.etcd).endpoints)) }}
{{- fail "replicas do not share writes: set etcd.endpoints, readOnly=true or kafka.source" }}
{{- end }}
{{- if and .storage.claim (not .readOnly) }}
{{- fail "all pods share storage.claim, so it needs readOnly=true" }}
{{- end }}
{{- if and (or .kafka.protocol .kafka.caSecret .kafka.clientSecret) (not .kafka.source) }}
{{- fail "kafka.protocol, kafka.caSecret and kafka.clientSecret need kafka.source" }}
{{- end }}
{{- if and (or .kafka.caSecret .kafka.clientSecret) (not (has (upper (toString .kafka.protocol)) (list "SSL" "SASL_SSL"))) }}
{{- fail "kafka.caSecret and kafka.clientSecret need kafka.protocol=SSL or SASL_SSL" }}
{{- end }}
{{- if and (or .tls.caSecret .tls.serverName) (not .tls.secret) }}
{{- fail "tls.caSecret and tls.serverName need tls.secret" }}
{{- end }}
{{- if (.etcd).endpoints }}
{{- include "aethergraph.checkCluster" $ }}
{{- else if compact (values (.etcd | default dict)) }}
{{- fail "the other values under etcd need etcd.endpoints" }}
{{- end }}
{{- if .shards }}
{{- include "aethergraph.checkShards" $ }}
{{- end }}
{{- if or (.etcd).endpoints (and .shards (not .readOnly)) }}
{{- include "aethergraph.checkFollowing" $ }}
{{- end }}
{{- end }}
{{- end }}

{{- define "aethergraph.checkCluster" -}}
{{- with .Values }}
{{- if not (kindIs "slice" .etcd.endpoints) }}
{{- fail "etcd.endpoints is a list, as in --set 'etcd.endpoints={etcd-0:2379,etcd-1:2379}'" }}
{{- end }}
{{- range .etcd.endpoints }}
{{- if not (regexMatch "^[^/, ]+:[0-9]+$" (toString .)) }}
{{- fail (printf "etcd.endpoints has \"%v\", which is not HOST:PORT; for TLS, set etcd.caSecret" .) }}
{{- end }}
{{- end }}
{{- if contains "/" (toString .etcd.clusterName) }}
{{- fail "etcd.clusterName cannot have a slash" }}
{{- end }}
{{- if .readOnly }}
{{- fail "the members of a cluster take writes: set either etcd.endpoints or readOnly" }}
{{- end }}
{{- if .datagrams.enabled }}
{{- fail "datagrams go to the first pod, which in a cluster may not be the primary: use kafka.source" }}
{{- end }}
{{- /* New pods start before old ones restart, so empty members would found the cluster. */}}
{{- $running := lookup "apps/v1" "StatefulSet" $.Release.Namespace (include "aethergraph.name" $) }}
{{- if and $running (gt (int .replicas) 1) (not (contains "--cluster=" (toJson $running.spec.template))) }}
{{- fail "the graph that is running must found the cluster: set etcd.endpoints with replicas=1, and raise replicas once that pod is ready" }}
{{- end }}
{{- end }}
{{- end }}

{{- define "aethergraph.checkShards" -}}
{{- with .Values }}
{{- if not (kindIs "slice" .shards) }}
{{- fail "shards is a list of sets, as in --set 'shards[0].count=4'" }}
{{- end }}
{{- $known := list "count" "replicas" "storage" "extraArgs" "resources" "podAnnotations" "nodeSelector" "tolerations" "affinity" }}
{{- $counts := list }}
{{- range $set := .shards }}
{{- if not (and (kindIs "map" $set) (regexMatch "^[1-9][0-9]*$" (toString $set.count))) }}
{{- fail "each set of shards needs a count, which is a whole number from 1" }}
{{- end }}
{{- if not (regexMatch "^[1-9][0-9]*$" (toString (dig "replicas" 1 $set))) }}
{{- fail "the replicas of a set of shards are a whole number from 1" }}
{{- end }}
{{- range keys $set }}
{{- if not (has . $known) }}
{{- fail (printf "a set of shards has no value %q, only %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
{{- if omit ($set.storage | default dict) "size" "className" }}
{{- fail "the storage of a set of shards has only size and className" }}
{{- end }}
{{- if has (int $set.count) $counts }}
{{- fail (printf "two sets of shards have the count %v: raise the replicas of one instead" $set.count) }}
{{- end }}
{{- $counts = append $counts (int $set.count) }}
{{- $last := include "aethergraph.shardName" (list $ (sub $set.count 1) $set.count) }}
{{- if gt (len $last) 52 }}
{{- fail (printf "the name %s has over 52 characters: give the release a shorter one" $last) }}
{{- end }}
{{- end }}
{{- if .readOnly }}
{{- if not .storage.claim }}
{{- fail "with readOnly, shards read the graph from a shared volume: set storage.claim" }}
{{- end }}
{{- else if lt (int .replicas) 1 }}
{{- fail "shards need a daemon to follow: raise replicas, or set readOnly=true and storage.claim" }}
{{- else if and (gt (int .replicas) 1) (not (.etcd).endpoints) }}
{{- fail "shards follow one graph, and each replica has its own: set etcd.endpoints or replicas=1" }}
{{- end }}
{{- end }}
{{- end }}

{{/* For a release in which daemons follow each other. */}}
{{- define "aethergraph.checkFollowing" -}}
{{- with .Values }}
{{- if and .tls.secret (not (or .tls.caSecret .tls.clientCaSecret .tls.serverName)) }}
{{- fail "the daemons must trust each other: set tls.caSecret, or for a public certificate tls.serverName" }}
{{- end }}
{{- if hasSuffix ".bin" .storage.path }}
{{- fail "a .bin file has no log to follow: storage.path must be a data directory" }}
{{- end }}
{{- $followers := sub .replicas 1 }}
{{- range .shards }}
{{- $followers = add $followers (mul .count (dig "replicas" 1 .)) }}
{{- end }}
{{- if gt $followers 256 }}
{{- fail (printf "a primary takes 256 followers, and the other members and the shards' pods are %d" $followers) }}
{{- end }}
{{- end }}
{{- end }}
