"""A batch's edges as one sparse matrix for each layer of a model."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch

from aethergraph.pytorch._device import Deferred, NarrowIds
from aethergraph.pytorch._pyg import Stores


class Block(torch.Tensor):
    """A CSR matrix that can be pickled and deep-copied, as can the CSR matrices made from it.

    Its entries are in the order of the batch's edges, so a row's columns may be unsorted or
    repeated. Torch refuses to unpickle such a matrix, and cannot deep-copy any in this layout.
    """

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunctionSubclass():  # type: ignore[no-untyped-call]
            result = func(*args, **(kwargs or {}))
        # Otherwise `batch.clone()` and `batch.to(device)` would give plain matrices.
        if type(result) is torch.Tensor and result.layout == torch.sparse_csr:
            result.__class__ = cls
        return result

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A pickle of a view would hold the whole array that it is a part of.
        parts = self.crow_indices(), self.col_indices(), self.values()
        return _block_of, (*(part.detach().clone() for part in parts), tuple(self.shape))

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.detach().clone()


def _block_of(
    offsets: torch.Tensor, columns: torch.Tensor, values: torch.Tensor, size: tuple[int, int]
) -> torch.Tensor:
    matrix = torch.sparse_csr_tensor(offsets, columns, values, size, check_invariants=False)
    matrix.__class__ = Block
    return matrix


def add_blocks(own: Stores, direction: str, device: torch.device | None) -> None:
    """Replaces the sampler's row offsets with `blocks`, which share the batch's memory.

    Nodes and edges are in the order of their hops. So the layer that needs the first k hops has a
    prefix of the rows, columns and entries of the whole. With a `device`, blocks are made there.
    """
    for triple, fields in own.items():
        if "block_offsets" not in fields:
            continue
        offsets, ones = fields.pop("block_offsets"), fields.pop("block_values")
        near, far = (2, 0) if direction == "in" else (0, 2)
        rows, columns = (own[triple[end]]["num_sampled_nodes"] for end in (near, far))
        counts = fields["num_sampled_edges"]
        layers = [
            _Layer(sum(rows[:hops]), sum(columns[: hops + 1]), sum(counts[:hops]))
            for hops in range(len(counts), 0, -1)
        ]
        if device is None:
            neighbors = fields["edge_index"][far // 2]
            fields["blocks"] = [layer.of(offsets, neighbors, ones) for layer in layers]
        else:
            edges = fields["edge_index"] = NarrowIds(fields["edge_index"], device)
            shared = NarrowIds(offsets, device), edges, far // 2
            fields["blocks"] = [_BlockOnDevice(layer, *shared) for layer in layers]


@dataclasses.dataclass(frozen=True)
class _Layer:
    rows: int
    columns: int
    entries: int

    def of(
        self, offsets: torch.Tensor, neighbors: torch.Tensor, ones: torch.Tensor
    ) -> torch.Tensor:
        parts = offsets[: self.rows + 1], neighbors[: self.entries], ones[: self.entries]
        return _block_of(*parts, (self.rows, self.columns))


@dataclasses.dataclass(frozen=True, eq=False)
class _BlockOnDevice(Deferred):
    layer: _Layer
    offsets: NarrowIds
    edge_index: NarrowIds
    neighbors_row: int

    def make(self) -> torch.Tensor:
        offsets = self.offsets.make()
        ones = offsets.new_ones(self.layer.entries, dtype=torch.float32)
        return self.layer.of(offsets, self.edge_index.make()[self.neighbors_row], ones)
