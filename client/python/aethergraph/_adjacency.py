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
            rows, columns, values = _entries_of(name, matrix)
        elif callable(getattr(matrix, "coo", None)):
            rows, columns, values = matrix.coo()
        else:
            raise InvalidArgumentError(
                f"{name} must be a sparse tensor, not a dense {type(matrix).__name__}"
            )
        ends = (columns, rows) if name == "adj_t" else (rows, columns)
        return cls(name, matrix, torch.stack(ends), values)

    @property
    def has_weights(self) -> bool:
        """Whether the values say more than that the edges exist."""
        return self.values is not None and bool((self.values != 1).any())

    def order_of(self, edge_index: torch.Tensor) -> torch.Tensor:
        """The permutation that puts a batch's edges in the order of such a matrix's entries."""
        by_columns = getattr(self.matrix, "layout", None) == torch.sparse_csc
        major, minor = edge_index.flip(0) if (self.name == "adj_t") != by_columns else edge_index
        return torch.argsort(major << 32 | minor, stable=True)

    def for_batch(
        self, edge_index: torch.Tensor, ids: torch.Tensor | None, size: tuple[int, int]
    ) -> Any:
        """A matrix of the same kind, with an entry for each of the edges, which are in its order.

        `size` counts the batch's sources and destinations.
        """
        entries = edge_index.to(self.edge_index.device)
        if self.name == "adj_t":
            entries, size = entries.flip(0), (size[1], size[0])
        values = None if self.values is None or ids is None else self.values[ids]
        if not isinstance(self.matrix, torch.Tensor):
            rows, columns = entries
            return type(self.matrix)(row=rows, col=columns, value=values, sparse_sizes=size)
        if values is None:
            values = entries.new_ones(entries.shape[1], dtype=self.matrix.dtype)
        shape, layout = (*size, *values.shape[1:]), self.matrix.layout
        if layout == torch.sparse_coo:
            return torch.sparse_coo_tensor(entries, values, shape, is_coalesced=True)
        major = int(layout == torch.sparse_csc)
        starts = torch.arange(size[major] + 1, device=entries.device)
        offsets = torch.searchsorted(entries[major].contiguous(), starts)
        return torch.sparse_compressed_tensor(
            offsets, entries[1 - major], values, shape, layout=layout
        )


def _entries_of(name: str, matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The rows, columns and values, in their stored order."""
    if matrix.requires_grad:
        raise InvalidArgumentError(
            f"{name} needs gradients: give edge_index, and the learned values as edge_weight"
        )
    if matrix.layout == torch.sparse_coo:
        rows, columns = matrix._indices()
        return rows, columns, matrix._values()
    if matrix.layout == torch.sparse_csr:
        rows = torch.repeat_interleave(matrix.crow_indices().diff())
        return rows.long(), matrix.col_indices().long(), matrix.values()
    if matrix.layout == torch.sparse_csc:
        columns = torch.repeat_interleave(matrix.ccol_indices().diff())
        return matrix.row_indices().long(), columns.long(), matrix.values()
    raise InvalidArgumentError(f"{name} must be COO, CSR or CSC, not {matrix.layout}")
