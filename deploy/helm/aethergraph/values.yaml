image:
  # Where you pushed the image of deploy/Dockerfile.
  repository: aethergraph
  # By default the chart's appVersion.
  tag: ""
  pullSecrets: []

# The pods that have the whole graph. More than one needs `etcd.endpoints`, which makes them a
# primary and its followers, or else `readOnly` or `kafka.source`.
replicas: 1
readOnly: false
# Further flags of aethergraphd for those pods, such as --threads=8.
extraArgs: []

# The etcd through which the replicas elect their primary. The chart does not deploy one.
etcd:
  # Each is HOST:PORT.
  endpoints: []
  # Tells this graph from others on the same etcd. By default NAMESPACE.RELEASE.
  clusterName: ""
  # A Secret with the key ca.crt, which etcd's certificate must be signed by. It turns TLS on.
  caSecret: ""
  # A Secret with the keys tls.crt and tls.key, for an etcd that wants a client's certificate.
  clientSecret: ""
  # The name in etcd's certificate, if not that of its endpoints.
  serverName: ""

# Sets of shards, each with another count. They follow the replicas, or with `readOnly` they read
# `storage.claim`. For example:
#   - count: 4
#     replicas: 2  # Of each shard; by default 1.
#     extraArgs: [--threads=8]
# A set may also have its own storage.size, storage.className, resources, podAnnotations,
# nodeSelector, tolerations and affinity, which are otherwise those of this file.
shards: []

# The labels of nodes by which the members of a cluster, and the replicas of each shard, are kept
# apart. Each has ScheduleAnyway or DoNotSchedule, and must be a label that the nodes have.
spread:
  kubernetes.io/hostname: ScheduleAnyway

# Set tls.secret with tokens.secret or tls.clientCaSecret, or else `insecure`.
tls:
  # A Secret with the keys tls.crt and tls.key.
  secret: ""
  # A Secret with the key ca.crt, which clients' certificates must be signed by.
  clientCaSecret: ""
  # A Secret with the key ca.crt, which tls.crt is signed by, for daemons that follow each other.
  # By default they trust clientCaSecret, or else the system's authorities.
  caSecret: ""
  # The name in tls.crt that those daemons expect, if it lacks the names of the pods.
  serverName: ""
tokens:
  # A Secret with the key `tokens`: lines of "read TOKEN" and "write TOKEN".
  secret: ""
insecure: false

# For IPv6, "[::]".
bindAddress: 0.0.0.0
ports:
  grpc: 50051
  metrics: 9464
  datagrams: 7000
# Lets trainers that are on the node's network use shared memory, and --xdp take the node's card.
hostNetwork: false

storage:
  size: 20Gi
  # By default the cluster's.
  className: ""
  # A data directory or .bin file, within the volume.
  path: graph
  # With `readOnly`, a PersistentVolumeClaim that all pods mount, in place of a volume for each.
  claim: ""
# For filling the volume, which is named `data`. Shards do not run them.
initContainers: []

kafka:
  # BROKERS/TOPIC
  source: ""
  # A Secret with the key kafka.conf: lines of librdkafka's KEY=VALUE.
  configSecret: ""
  # librdkafka's security.protocol. The next two Secrets need SSL or SASL_SSL.
  protocol: ""
  # A Secret with the key ca.crt, which the brokers' certificates must be signed by.
  caSecret: ""
  # A Secret with the keys tls.crt and tls.key, for brokers that want a client's certificate.
  clientSecret: ""
  # For that Secret's keys, if they are such as user.crt and user.key.
  clientKeyPrefix: tls

datagrams:
  enabled: false
  # Takes them by AF_XDP on this interface, as root with five capabilities.
  xdpInterface: ""
  # A Secret with the key datagram.key. Needed unless `insecure`.
  keySecret: ""

rdma:
  # The name under which the cluster's device plugin offers a card, such as rdma/hca. Setting it
  # turns RDMA on, and runs the daemon as root with IPC_LOCK.
  resource: ""
  device: auto

# Has a privileged init container allow transparent huge pages, for the whole node, to programs that
# ask for them. The daemon does not use reserved pages (hugepages-2Mi).
hugePages: false

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}

# Where the runtime's default refuses io_uring, features on disk are read by mmap instead.
seccompProfile:
  type: RuntimeDefault
# Longer than the daemon's --stop-seconds.
terminationGracePeriodSeconds: 30
resources: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
