"""Feeds graph neural networks from large graphs, in this process or from aethergraphd.

The loaders for PyTorch Geometric are in `aethergraph.pytorch`; nothing here imports torch.
"""

from aethergraph import tracing
from aethergraph._gathered_rows import Rows
from aethergraph._paths import TemporalHop
from aethergraph.config import SamplingConfig
from aethergraph.connection import Connection, Role, connect
from aethergraph.daemon import Daemon
from aethergraph.errors import (
    AccessError,
    ArgumentTypeError,
    CorruptDataError,
    DeadlineError,
    Error,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    OutOfRangeError,
    StateError,
    UnavailableError,
)
from aethergraph.events import EventSender, SenderStats
from aethergraph.external import External
from aethergraph.feature_cache import FeatureCache
from aethergraph.features import FeatureStore, FeatureTelemetry, save_features
from aethergraph.graph import Graph, HeteroGraph
from aethergraph.importing import ImportOptions, ImportSummary, convert, read_graph, write_shards
from aethergraph.live import DynamicGraph, LiveGraph, Snapshot
from aethergraph.partitions import partition_aligned_batches
from aethergraph.ragged import Ragged
from aethergraph.rdma import RdmaFeatureClient, RdmaPath, RdmaStats
from aethergraph.sampling import HeteroNeighborSampler, NeighborSampler, ParallelBatchSampler
from aethergraph.schema import Attribute, Schema, TypeInfo
from aethergraph.subgraph import HeteroSampledSubgraph, SampledSubgraph
from aethergraph.telemetry import LoaderStats, MetricsSnapshot, SamplingTelemetry, enable_metrics
from aethergraph.transaction import Transaction
from aethergraph.view import GraphView

__all__ = [
    "AccessError",
    "ArgumentTypeError",
    "Attribute",
    "Connection",
    "CorruptDataError",
    "Daemon",
    "DeadlineError",
    "DynamicGraph",
    "Error",
    "EventSender",
    "External",
    "FeatureCache",
    "FeatureStore",
    "FeatureTelemetry",
    "Graph",
    "GraphView",
    "HeteroGraph",
    "HeteroNeighborSampler",
    "HeteroSampledSubgraph",
    "ImportOptions",
    "ImportSummary",
    "InvalidArgumentError",
    "LimitError",
    "LiveGraph",
    "LoaderStats",
    "MetricsSnapshot",
    "NeighborSampler",
    "NotFoundError",
    "OutOfRangeError",
    "ParallelBatchSampler",
    "Ragged",
    "RdmaFeatureClient",
    "RdmaPath",
    "RdmaStats",
    "Role",
    "Rows",
    "SampledSubgraph",
    "SamplingConfig",
    "SamplingTelemetry",
    "Schema",
    "SenderStats",
    "Snapshot",
    "StateError",
    "TemporalHop",
    "Transaction",
    "TypeInfo",
    "UnavailableError",
    "connect",
    "convert",
    "enable_metrics",
    "partition_aligned_batches",
    "read_graph",
    "save_features",
    "tracing",
    "write_shards",
]
