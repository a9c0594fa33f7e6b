"""Learnable rows that live in the graph, where every trainer reads and changes the same ones."""

from __future__ import annotations

import math
import secrets
import threading
from typing import Any

import numpy as np
import torch

from aethergraph import _arrays
from aethergraph._arrays import ArrayLike, Ids
from aethergraph._native import Kind
from aethergraph.errors import InvalidArgumentError, OutOfRangeError, StateError
from aethergraph.graph import Graph
from aethergraph.live import LiveGraph
from aethergraph.pytorch import _pyg
from aethergraph.pytorch.sampler import draw_seed
from aethergraph.view import GraphView

_FLOATS = ("float16", "bfloat16", "float32", "float64")
# A static graph has no writer that would put its changes in order.
_STATIC_WRITES = threading.Lock()


class Embedding(torch.nn.Module):
    """Looks up the rows of a node attribute, and trains them by stochastic gradient descent.

    It has no parameters for an optimizer: call `step` after `backward`. A step adds to the rows
    inside the graph's writer, so the steps of all trainers count.

    Args:
        graph: A live graph or a connection. A static `Graph` works too, but each step copies the
            whole attribute. A snapshot can only be read.
        lr: The learning rate, which may be changed between steps.
        dim: If the attribute is absent, adds it with this many float32 numbers a node, drawn from
            a normal distribution. Of several trainers that try at once, only the first does.
        std: The standard deviation of those numbers.
        seed: Fixes those numbers. By default it is drawn from torch's generator.
    """

    def __init__(
        self,
        graph: GraphView,
        name: str = "embedding",
        lr: float = 0.1,
        *,
        dim: int | None = None,
        std: float = 1.0,
        seed: int | None = None,
        node_type: str | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(graph, GraphView):
            raise InvalidArgumentError(
                f"Embedding needs a graph, not a {type(graph).__name__}: see Graph.from_pyg"
            )
        for argument, value in ("lr", lr), ("std", std):
            if not 0 <= value < math.inf:
                raise InvalidArgumentError(f"{argument} must be finite and 0 or more, not {value}")
        owner = graph.schema.owner(name, node_type, None)
        if owner.kind != Kind.NODE:
            raise InvalidArgumentError(f"{name!r} is an attribute of edges, not of nodes")
        self.graph, self.name, self.lr, self.node_type = graph, name, lr, owner.name
        self._gradients: list[tuple[Ids, torch.Tensor]] = []
        if name not in owner.attributes:
            if dim is None:
                raise InvalidArgumentError(
                    f"no node has the attribute {name!r}: give dim to add it"
                )
            bits = draw_seed(None) if seed is None else _arrays.random_seed(seed)
            random = np.random.default_rng(bits)
            rows = random.standard_normal((owner.count, _arrays.count(dim, "dim", 1)), np.float32)
            self._add_unless_present(np.multiply(rows, std, out=rows))
        held = graph.schema.types[self.node_type].attributes[name]
        if held.dtype not in _FLOATS:
            raise InvalidArgumentError(f"learned rows must be floats, but {name!r} is {held.dtype}")
        if dim is not None and held.shape != (dim,):
            raise InvalidArgumentError(f"{name!r} has rows of shape {held.shape}, but dim is {dim}")
        self.shape = held.shape

    def forward(self, nodes: ArrayLike) -> torch.Tensor:
        """The present rows of node ids in any shape, or of an `External`, on the ids' device.

        Rows of 16-bit floats come as float32. A deleted node, which a batch that was made ahead may
        still name, has zeros.
        """
        device = nodes.device if isinstance(nodes, torch.Tensor) else None
        given = _arrays.typed(self.graph._own(nodes, self.node_type))[0]
        ids = _arrays.integers(given.reshape(-1), "nodes").copy()
        stored = _pyg.tensor(self.graph._rows(self.name, ids, self.node_type, None, zeros=True))
        rows: Any = stored.to(device, torch.promote_types(stored.dtype, torch.float32))
        if torch.is_grad_enabled():
            rows.requires_grad_().register_hook(lambda grad: self._keep(ids, grad))
        # The copy is no leaf, so that a model may change it in place.
        return torch.clone(rows.view(given.shape + self.shape))

    def _keep(self, ids: Ids, gradient: torch.Tensor) -> None:
        self._gradients.append((ids, gradient.detach().to("cpu", copy=True)))

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the gradients that `step` would apply."""
        del set_to_none
        self._gradients = []

    def step(self) -> None:
        """Applies the gradients since the last step in one write, and drops them."""
        pending, self._gradients = self._gradients, []
        if not pending:
            return
        every_id, gradients = zip(*pending, strict=True)
        ids, positions = np.unique(np.concatenate(every_id), return_inverse=True)
        sums = gradients[0].new_zeros(len(ids), *self.shape)
        sums.index_add_(0, torch.from_numpy(positions), torch.cat(gradients)).mul_(-self.lr)
        if not sums.isfinite().all():
            raise InvalidArgumentError(
                f"a gradient of {self.name!r} is infinite or NaN, so the step was dropped"
            )
        self._add(ids, sums.numpy())

    def _add(self, ids: Ids, changes: Any) -> None:
        graph = self._writable()
        if isinstance(graph, Graph):
            self._add_to_static(graph, ids, changes)
            return
        while ids.size:
            try:
                graph.update_features(self.name, ids, changes, op="add", node_type=self.node_type)
                return
            except OutOfRangeError:
                # A refused write has changed nothing, so it can go again without deleted nodes.
                kept = ~np.isin(ids, graph.deleted_nodes(self.node_type))
                if kept.all():
                    raise
                ids, changes = ids[kept], changes[kept]

    def _add_to_static(self, graph: Graph, ids: Ids, changes: Any) -> None:
        with _STATIC_WRITES:
            every = range(graph.schema.types[self.node_type].count)
            rows = _pyg.tensor(graph._rows(self.name, every, self.node_type, None, zeros=True))
            rows[ids] = (rows[ids] + torch.from_numpy(changes)).to(rows.dtype)
            graph.set_features(self.name, rows, node_type=self.node_type)

    def _add_unless_present(self, rows: Any) -> None:
        graph = self._writable()
        if isinstance(graph, Graph):
            with _STATIC_WRITES:
                if not self._is_present():
                    graph.set_features(self.name, rows, node_type=self.node_type)
            return
        # Of these two writes only the renaming is refused if the name is taken, and then both are.
        staged = f"{self.name}_{secrets.token_hex(8)}"
        try:
            with graph.transaction() as writes:
                writes.replace_attribute(staged, rows, pad=True, node_type=self.node_type)
                writes.rename_attribute(staged, self.name, node_type=self.node_type)
        except InvalidArgumentError:
            if not self._is_present():
                raise

    def _is_present(self) -> bool:
        return self.name in self.graph.schema.types[self.node_type].attributes

    def _writable(self) -> Graph | LiveGraph:
        if not isinstance(self.graph, Graph | LiveGraph):
            raise StateError(f"a snapshot does not change, so {self.name!r} cannot be written")
        return self.graph

    def extra_repr(self) -> str:
        return f"{self.name!r}, node_type={self.node_type!r}, shape={self.shape}, lr={self.lr}"
