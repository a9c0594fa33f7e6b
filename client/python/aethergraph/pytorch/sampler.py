"""AetherGraph's sampler as a `BaseSampler`, for PyG's own `NodeLoader` and `LinkLoader`."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    NegativeSampling,
    NodeSamplerInput,
    NumNeighbors,
)

from aethergraph import _arrays, _native
from aethergraph.config import SamplingConfig
from aethergraph.errors import InvalidArgumentError
from aethergraph.external import External
from aethergraph.pytorch._inputs import id_tensor, link_ends, link_type, split_edge_type, split_type
from aethergraph.pytorch._negatives import is_fixed
from aethergraph.pytorch._sample import Output, to_output
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import LinkTask, NodeTask, Task

# With their defaults. As on PyG's sampler, they are attributes that may be assigned.
_PYG_MODES = {
    "subgraph_type": "directional",
    "replace": False,
    "disjoint": False,
    "temporal_strategy": "uniform",
    "time_attr": None,
    "weight_attr": None,
}


class NeighborSampler(BaseSampler):  # type: ignore[misc]
    """Takes the arguments of `torch_geometric.sampler.NeighborSampler`. It pickles if `data` does.

    Args:
        data: As for `NeighborLoader`.
        seed: By default each call draws one from torch.
        strict_negatives, exclude_targets: As for `LinkNeighborLoader`.
        negatives: "any", "appeared" or "historical", as for `LinkNeighborLoader`.
        modes: More fields of `SamplingConfig`, such as `time_window`.
    """

    _negatives: str | None = None  # Earlier releases did not pickle it.

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        subgraph_type: object = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,
        share_memory: bool = False,
        directed: bool = True,
        sample_direction: str = "forward",
        *,
        seed: int | None = None,
        strict_negatives: bool = False,
        exclude_targets: bool = False,
        negatives: str | None = None,
        **modes: Any,
    ) -> None:
        del is_sorted, share_memory
        if sample_direction not in ("forward", "backward"):
            raise InvalidArgumentError(
                f"sample_direction must be 'forward' or 'backward', not {sample_direction!r}"
            )
        if is_fixed(negatives):
            raise InvalidArgumentError(
                "give fixed negatives to sample_from_edges, with their links"
            )
        if sample_direction == "backward":
            modes["direction"] = "out"
        self._data = data
        self.num_neighbors = num_neighbors
        self.subgraph_type = subgraph_type if directed else "induced"
        self.replace = replace
        self.disjoint = disjoint
        self.temporal_strategy = temporal_strategy
        self.time_attr = time_attr
        self.weight_attr = weight_attr
        self._modes = modes
        self._seed = seed
        self._negatives = negatives
        self._link_options = {"strict": strict_negatives, "exclude_targets": exclude_targets}
        self._start()

    @classmethod
    def _for_loader(cls, target: Target, **link_options: Any) -> NeighborSampler:
        """A sampler that draws as a loader of this target does."""
        modes: dict[str, Any] = vars(target.config) | {"attrs": ()} | link_options
        return cls(target.graph, **modes)

    def _switch_to(self, target: Target) -> None:
        """Samples from the graph that this sampler's loader has just opened again."""
        self._data = target.graph
        self._start()

    @property
    def _config(self) -> SamplingConfig:
        modes = {name: getattr(self, name) for name in _PYG_MODES} | self._modes
        return make_config(self.num_neighbors, True, **modes)

    def _start(self) -> None:
        self._targets: dict[bool, Target] = {}
        self._calls = itertools.count()
        self._target(False)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "num_neighbors" or name in _PYG_MODES:
            self._targets = {}

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("_targets", "_calls")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._start()

    def sample_from_nodes(
        self, index: NodeSamplerInput | External | tuple[str, External]
    ) -> Output:
        """PyG's input holds only tensors, so an `External` is given in its place."""
        if not isinstance(index, NodeSamplerInput):
            name, nodes = split_type(index)
            own = id_tensor(self._target(False).graph._own(nodes, name), "index")
            index = NodeSamplerInput(None, own, input_type=name)
        target = self._target(index.input_type is not None)
        return self._sample(target, NodeTask(target, index))

    def sample_from_edges(
        self,
        index: EdgeSamplerInput | tuple[Any, Any],
        neg_sampling: NegativeSampling | None = None,
        negatives: Any = None,
    ) -> Output:
        """It also takes links as `edge_label_index` does, which may be `External` ids.

        `negatives` is as for `LinkNeighborLoader`, and replaces the sampler's own.
        """
        if not isinstance(index, EdgeSamplerInput):
            (name, links), target = split_edge_type(index), self._target(False)
            triple = link_type(target.schema, name)
            ends = link_ends(target, triple, links)
            index = EdgeSamplerInput(None, *ends, input_type=None if name is None else triple)
        target = self._target(index.input_type is not None)
        if negatives is None and neg_sampling is not None:
            negatives = self._negatives
        task = LinkTask(target, index, neg_sampling, negatives, **self._link_options)
        return self._sample(target, task)

    def _target(self, typed: bool) -> Target:
        if typed not in self._targets:
            # Only the first has to copy a `Data`.
            data = self._target(False).graph if typed else self._data
            self._targets[typed] = Target(data, self._config, typed)
        return self._targets[typed]

    def _sample(self, target: Target, task: Task) -> Output:
        seed = draw_seed(None) if self._seed is None else _arrays.random_seed(self._seed)
        # Each worker has its own count of calls, and torch gives each another seed every pass.
        worker = torch.utils.data.get_worker_info()
        stream = 0 if worker is None else _arrays.random_seed(worker.seed)
        raw = _native.sample(
            target.graph._source, *task.to_native(), seed, stream, next(self._calls)
        )
        sample = task.from_raw(raw)
        for triple in target.schema.edge_types:
            sample.own[triple].setdefault("e_id", None)  # PinSAGE's edges have none.
        return to_output(sample, target.heterogeneous)


def make_config(num_neighbors: Any, directed: bool, **modes: Any) -> SamplingConfig:
    """Translates the sampling arguments of PyG's loaders."""
    if not directed:
        modes["subgraph_type"] = "induced"
    if isinstance(num_neighbors, NumNeighbors):
        num_neighbors, modes["default_neighbors"] = num_neighbors.values, num_neighbors.default
    return SamplingConfig(num_neighbors, **modes)


def modes_unlike(sampler: BaseSampler, modes: dict[str, Any]) -> list[str]:
    """The names of the loader's modes, such as `disjoint`, that a custom sampler would ignore."""

    def plain(value: Any) -> Any:
        return getattr(value, "value", value)

    asked = modes if modes["directed"] else modes | {"subgraph_type": "induced"}
    return [
        name
        for name, default in _PYG_MODES.items()
        # A loader needs time_attr before it takes times.
        if name != "time_attr"
        and plain(asked[name]) not in (default, plain(getattr(sampler, name, default)))
    ]


def draw_seed(generator: torch.Generator | None) -> int:
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator))
