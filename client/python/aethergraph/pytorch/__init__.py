"""Loaders for PyTorch Geometric. Changing the import is the whole migration."""

from aethergraph.pytorch.cluster import ClusterData, ClusterLoader
from aethergraph.pytorch.distributed import shared_snapshot
from aethergraph.pytorch.embedding import Embedding
from aethergraph.pytorch.hgt_loader import HGTLoader
from aethergraph.pytorch.inference import infer
from aethergraph.pytorch.link_loader import LinkNeighborLoader
from aethergraph.pytorch.neighbor_loader import HeteroNeighborLoader, NeighborLoader
from aethergraph.pytorch.saint import GraphSAINTRandomWalkSampler
from aethergraph.pytorch.sampler import NeighborSampler
from aethergraph.pytorch.shadow import ShaDowKHopSampler
from aethergraph.pytorch.stores import FeatureStore, GraphStore

__all__ = [
    "ClusterData",
    "ClusterLoader",
    "Embedding",
    "FeatureStore",
    "GraphSAINTRandomWalkSampler",
    "GraphStore",
    "HGTLoader",
    "HeteroNeighborLoader",
    "LinkNeighborLoader",
    "NeighborLoader",
    "NeighborSampler",
    "ShaDowKHopSampler",
    "infer",
    "shared_snapshot",
]
