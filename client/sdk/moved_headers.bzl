"""Headers that a release had under another path. Programs that include the old one still build."""

MOVED_HEADERS = {
    "client/connect_options.h": "client/transport/connect_options.h",
    "client/event_sender.h": "client/transport/event_sender.h",
    "client/inputs.h": "client/loader/inputs.h",
    "client/loader.h": "client/loader/loader.h",
    "client/local_source.h": "client/transport/local_source.h",
    "client/prefetcher.h": "client/loader/prefetcher.h",
    "client/rdma_feature_client.h": "client/rdma/rdma_feature_client.h",
    "client/remote_source.h": "client/transport/remote_source.h",
    "client/replicas.h": "client/transport/replicas.h",
    "engine/base/arena.h": "engine/memory/arena.h",
    "engine/base/array.h": "engine/memory/array.h",
    "engine/base/block_pool.h": "engine/memory/block_pool.h",
    "engine/base/descriptor.h": "engine/os/descriptor.h",
    "engine/base/endpoint.h": "engine/os/endpoint.h",
    "engine/base/memory.h": "engine/memory/memory.h",
    "engine/base/process.h": "engine/os/process.h",
    "engine/base/scratch.h": "engine/memory/scratch.h",
    "xdp/event.h": "engine/store/event.h",
}
