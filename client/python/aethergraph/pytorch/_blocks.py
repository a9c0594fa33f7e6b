"""A batch's edges as one sparse matrix for each layer of a model."""

from __future__ import annotations

from typing import Any

import torch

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


def add_blocks(own: Stores, direction: str) -> None:
    """Replaces the sampler's row offsets with `blocks`, which share the batch's memory.

    Nodes and edges are in the order of their hops. So the layer that needs the first k hops has a
    prefix of the rows, columns and entries of the whole.
    """
    for triple, fields in own.items():
        if "block_offsets" not in fields:
            continue
        offsets, ones = fields.pop("block_offsets"), fields.pop("block_values")
        near, far = (2, 0) if direction == "in" else (0, 2)
        rows, columns = (own[triple[end]]["num_sampled_nodes"] for end in (near, far))
        neighbors = fields["edge_index"][far // 2]
        blocks: list[Any] = []
        for hops in range(len(fields["num_sampled_edges"]), 0, -1):
            size = sum(rows[:hops]), sum(columns[: hops + 1])
            count = sum(fields["num_sampled_edges"][:hops])
            blocks.append(_block_of(offsets[: size[0] + 1], neighbors[:count], ones[:count], size))
        fields["blocks"] = blocks
