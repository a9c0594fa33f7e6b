"""Loaders for PyTorch Geometric. Changing the import is the whole migration."""

from aethergraph.pytorch.loader import NeighborLoader

__all__ = ["NeighborLoader"]
