"""Takes a model apart into the steps of `infer`, each of which needs one hop of the graph."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch_geometric import nn
from torch_geometric.nn.models.basic_gnn import BasicGNN
from torch_geometric.utils import add_remaining_self_loops

from aethergraph.errors import InvalidArgumentError
from aethergraph.schema import EdgeType

# These give the same rows if they are told which nodes are destinations, and then spend nothing
# on the outputs of mere neighbors. A subclass may differ, so only the exact types count.
_BIPARTITE = {
    nn.EdgeConv,
    nn.GATConv,
    nn.GATv2Conv,
    nn.GINConv,
    nn.GINEConv,
    nn.GraphConv,
    nn.SAGEConv,
    nn.TransformerConv,
}


@dataclass
class Hop:
    """Some nodes of one type, with all their in-edges. They come first in `n_id` and in `x`."""

    node_type: str
    count: int
    n_id: dict[str, torch.Tensor]
    x: dict[str, torch.Tensor]
    edge_index: dict[EdgeType, torch.Tensor]
    edge_values: dict[EdgeType, torch.Tensor]

    def untyped_edges(self) -> tuple[torch.Tensor, ...]:
        """Of a homogeneous graph: `edge_index`, and then the edges' values if it has any."""
        return *self.edge_index.values(), *self.edge_values.values()


@dataclass
class Step:
    """A layer that reads edges, if there is one, and then functions that read only rows."""

    layer: Callable[..., Any] | None
    row_functions: list[Callable[..., Any]] = field(default_factory=list)
    takes_edge_values: bool = True
    # For a `GCNConv`, one over the square root of each node's degree in the whole graph.
    scales: torch.Tensor | None = None

    def check(self, number: int, typed: bool) -> None:
        """Refuses the layers that can be told to be wrong without running them."""
        inner = list(self.layer.modules()) if isinstance(self.layer, torch.nn.Module) else []
        if any(getattr(module, "flow", None) == "target_to_source" for module in inner):
            raise InvalidArgumentError(
                f"layer {number} has flow='target_to_source', but infer gives it only in-edges"
            )
        # Even trying such a layer would leave it with a cache of the wrong graph.
        if not self.needs_degrees and any(map(_caches_edges, inner)):
            raise InvalidArgumentError(
                f"layer {number} has cached=True, so it would use one batch's edges for all"
            )
        if typed and type(self.layer) in {*_BIPARTITE, nn.GCNConv}:
            raise InvalidArgumentError(
                f"layer {number} is a {type(self.layer).__name__}, but on a graph with types a "
                "layer must take dicts, as HeteroConv does"
            )

    def modules(self) -> list[torch.nn.Module]:
        parts = self.layer, *self.row_functions
        return [part for part in parts if isinstance(part, torch.nn.Module)]

    def parameter(self) -> torch.Tensor | None:
        """Any one parameter, which shows the step's device and float type."""
        return next((p for module in self.modules() for p in module.parameters()), None)

    @property
    def needs_degrees(self) -> bool:
        layer: Any = self.layer
        return type(layer) is nn.GCNConv and layer.normalize and layer.aggr in ("add", "sum")

    def learn_degrees(self, hops: Iterable[Hop], num_nodes: int) -> None:
        """A batch lacks its neighbors' own edges, so a `GCNConv` cannot count them there."""
        degrees = torch.zeros(num_nodes, dtype=torch.float64)
        for hop in hops:
            (_, dst), weights = self._weighted_edges(hop)
            degrees.index_add_(0, hop.n_id[hop.node_type][dst.cpu()], weights.double().cpu())
        self.scales = degrees.rsqrt().masked_fill_(degrees == 0, 0)

    def __call__(self, hop: Hop, typed: bool) -> torch.Tensor | None:
        """The new rows of the hop's own nodes, or None if the layer gives their type none."""
        rows = self._typed(hop) if typed else self._untyped(hop)
        if rows is None:
            return None
        if not isinstance(rows, torch.Tensor):
            raise InvalidArgumentError(f"a layer must return a tensor, not a {type(rows).__name__}")
        if rows.shape[:1] not in ((hop.count,), hop.n_id[hop.node_type].shape):
            raise InvalidArgumentError(
                f"a layer must return a row for each node, but gave the shape {tuple(rows.shape)} "
                f"for {len(hop.n_id[hop.node_type])} nodes"
            )
        result: torch.Tensor = rows[: hop.count]
        for function in self.row_functions:
            result = function(result)
        return result

    def _typed(self, hop: Hop) -> Any:
        if self.layer is None:
            return hop.x.get(hop.node_type)
        values = [hop.edge_values] if hop.edge_values else []
        rows = self.layer(hop.x, hop.edge_index, *values)
        if not isinstance(rows, Mapping):
            raise InvalidArgumentError(
                "on a graph with several types, a layer must return a dict by node type, not a "
                f"{type(rows).__name__}"
            )
        return rows.get(hop.node_type)

    def _untyped(self, hop: Hop) -> Any:
        x = hop.x[hop.node_type]
        if self.layer is None:
            return x
        if self.scales is not None:
            return self._gcn(hop, self.scales[hop.n_id[hop.node_type]].to(x))
        pair = type(self.layer) in _BIPARTITE
        return self.layer((x, x[: hop.count]) if pair else x, *hop.untyped_edges())

    def _gcn(self, hop: Hop, scales: torch.Tensor) -> Any:
        """The layer is linear, so it may sum the neighbors first and transform only the sums."""
        layer: Any = self.layer
        x = hop.x[hop.node_type]
        (src, dst), weights = self._weighted_edges(hop)
        messages = x.index_select(0, src).mul_((weights.to(x) * scales[src] * scales[dst])[:, None])
        rows = layer.lin(x.new_zeros(hop.count, x.shape[1]).index_add_(0, dst, messages))
        return rows if layer.bias is None else rows + layer.bias

    def _weighted_edges(self, hop: Hop) -> tuple[torch.Tensor, torch.Tensor]:
        layer: Any = self.layer
        edge_index, *given = hop.untyped_edges()
        weights = given[0] if given else None
        if layer.add_self_loops:
            loop = 2.0 if layer.improved else 1.0
            edge_index, weights = add_remaining_self_loops(edge_index, weights, loop, hop.count)
        ones = torch.ones(edge_index.shape[1], device=edge_index.device)
        return edge_index, ones if weights is None else weights


def steps_of(layers: Any) -> list[Step]:
    """From a `BasicGNN`, a sequence of layers and functions of rows, or one layer."""
    if isinstance(layers, BasicGNN):
        return list(_steps_of_model(layers))
    steps: list[Step] = []
    for part in layers if isinstance(layers, Iterable) else [layers]:
        if not callable(part):
            raise InvalidArgumentError(f"a layer must be callable, which {part!r} is not")
        if isinstance(part, BasicGNN):
            steps += _steps_of_model(part)
        elif _takes_edges(part):
            steps.append(Step(part))
        else:
            steps = steps or [Step(None)]
            steps[-1].row_functions.append(part)
    if not steps:
        raise InvalidArgumentError("layers is empty")
    return steps


def _steps_of_model(model: Any) -> Iterator[Step]:
    if type(model).forward is not BasicGNN.forward:
        raise InvalidArgumentError(
            f"{type(model).__name__} has a forward of its own, so give its layers as a list"
        )
    if model.jk_mode not in (None, "last"):
        raise InvalidArgumentError(
            f"infer keeps only one layer's rows at a time, so it cannot run jk={model.jk_mode!r}"
        )
    takes_values = model.supports_edge_weight or model.supports_edge_attr
    for number, (conv, norm) in enumerate(zip(model.convs, model.norms, strict=True), 1):
        after = [model.act, norm] if model.act_first else [norm, model.act]
        if number == model.num_layers:
            after = [*after, model.lin] if model.jk_mode else []
        yield Step(conv, [function for function in after if function is not None], takes_values)


def _caches_edges(module: torch.nn.Module) -> bool:
    return bool(getattr(module, "cached", False) is True and getattr(module, "normalize", True))


def _takes_edges(part: Callable[..., Any]) -> bool:
    """Whether it needs a second argument, as a convolution does and `relu` does not."""
    try:
        signature = inspect.signature(part.forward if isinstance(part, torch.nn.Module) else part)
    except ValueError:  # Torch's built-in functions have no signature.
        return False
    if any(one.kind == one.VAR_POSITIONAL for one in signature.parameters.values()):
        return True
    try:
        signature.bind(None)
    except TypeError:
        return True
    return "edge_index" in signature.parameters
