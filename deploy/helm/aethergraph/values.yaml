image:
  # Where you pushed the image of deploy/Dockerfile.
  repository: aethergraph
  # By default the chart's appVersion.
  tag: ""
  pullSecrets: []

# Each has a graph of its own, so more than one needs `readOnly` or `kafka.source`.
replicas: 1
readOnly: false
# Further flags of aethergraphd, such as --threads=8.
extraArgs: []

# Set tls.secret with tokens.secret or tls.clientCaSecret, or else `insecure`.
tls:
  # A Secret with the keys tls.crt and tls.key.
  secret: ""
  # A Secret with the key ca.crt, which clients' certificates must be signed by.
  clientCaSecret: ""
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
# For filling the volume, which is named `data`.
initContainers: []

kafka:
  # BROKERS/TOPIC
  source: ""
  # A Secret with the key kafka.conf: lines of librdkafka's KEY=VALUE.
  configSecret: ""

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
