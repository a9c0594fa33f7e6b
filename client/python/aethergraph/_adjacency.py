"""Edges that come as a sparse matrix: PyG's `adj_t`, whose rows are destinations, or `adj`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from aethergraph.errors import InvalidArgumentError


@dataclass(frozen=True)
class Adjacency:
    """A matrix of torch's, or a `SparseTensor`. An edge's id is its position among the entries."""

    name: str
    matrix: Any
    edge_index: torch.Tensor
    values: torch.Tensor | None

    @classmethod
    def of(cls, store: Any) -> Adjacency | None:
        """The store's matrix, if that is where its edges are."""
        if (name := "adj_t" if "adj_t" in store else "adj") not in store:
            return None
        if name == "adj" and "edge_index" in store:
            return None  # PyG passes it on whole, as any other attribute.
        matrix = store[name]
        if isinstance(matrix, torch.Tensor) and matrix.layout != torch.strided:
            entries = matrix.to_sparse_coo().coalesce()
            (rows, columns), values = entries.indices(), entries.values()
        elif callable(getattr(matrix, "coo", None)):
            rows, columns, values = matrix.coo()
        else:
            raise InvalidArgumentError(
                f"{name} must be a sparse tensor, not a dense {type(matrix).__name__}"
            )
        ends = (columns, rows) if name == "adj_t" else (rows, columns)
        return cls(name, matrix, torch.stack(ends), values)

    def for_batch(
        self, edge_index: torch.Tensor, ids: torch.Tensor | None, size: tuple[int, int]
    ) -> Any:
        """A matrix of the same kind. `size` counts the batch's sources and destinations."""
        entries = edge_index.to(self.edge_index.device)
        if self.name == "adj_t":
            entries, size = entries.flip(0), (size[1], size[0])
        values = None if self.values is None or ids is None else self.values[ids]
        if not isinstance(self.matrix, torch.Tensor):
            rows, columns = entries
            return type(self.matrix)(row=rows, col=columns, value=values, sparse_sizes=size)
        if values is None:
            values = entries.new_ones(entries.shape[1], dtype=self.matrix.dtype)
        matrix = torch.sparse_coo_tensor(entries, values, (*size, *values.shape[1:])).coalesce()
        return matrix.to_sparse(layout=self.matrix.layout)
