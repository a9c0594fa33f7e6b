"""Sampling on Ray Data. It needs Ray, torch and PyG."""

from aethergraph.ray._dataset import create_sampling_dataset
from aethergraph.ray._rows import collate_to_pyg

__all__ = ["collate_to_pyg", "create_sampling_dataset"]
