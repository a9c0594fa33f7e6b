"""PyG's LinkNeighborLoader, on AetherGraph's sampler."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch_geometric.loader
from torch_geometric.sampler import BaseSampler, EdgeSamplerInput, NegativeSampling

from aethergraph._arrays import ArrayLike
from aethergraph._native import Kind
from aethergraph.errors import ArgumentTypeError, InvalidArgumentError
from aethergraph.pytorch._arguments import (
    check_kinds,
    options_for_rebuilding,
    refuse_to_lose_visits,
)
from aethergraph.pytorch._inputs import id_tensor, link_ends, link_type, split_edge_type
from aethergraph.pytorch._negatives import is_fixed, layout_for, plan_of_pairs
from aethergraph.pytorch._schedule import Plan
from aethergraph.pytorch._self_leak import warn_if_links_see_themselves
from aethergraph.pytorch._target import Target
from aethergraph.pytorch._tasks import LinkTask
from aethergraph.pytorch.loader import Loader
from aethergraph.pytorch.sampler import NeighborSampler


class LinkNeighborLoader(Loader, torch_geometric.loader.LinkNeighborLoader):  # type: ignore[misc]
    """Yields batches of links, with negatives and the sampled neighborhoods of all their ends.

    It takes the arguments of `torch_geometric.loader.LinkNeighborLoader`, and those of `Loader`.

    Args:
        data: As for `NeighborLoader`.
        edge_label_index: By default, the edges that the graph has when a pass starts. The sources,
            the destinations or both may be an `External`.
        strict_negatives: No negative is an edge of the graph, a link of its batch or a loop.
        exclude_targets: No hop takes a copy of one of the batch's links, or of its reverse.
        negatives: The destinations to rank each link against, of the shape (links, K); or what to
            draw negatives from: "historical" for the earlier destinations of the link's source,
            "appeared" for the nodes that have an edge by the link's time, or "any". They are laid
            out as `neg_sampling` says, and by default as triplets.
    """

    negatives: Any = None  # Earlier releases did not pickle it.

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: ArrayLike | None = None,
        edge_label_time: ArrayLike | None = None,
        replace: bool = False,
        subgraph_type: object = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: BaseSampler | None = None,
        directed: bool = True,
        *,
        input_id: ArrayLike | None = None,
        strict_negatives: bool = False,
        exclude_targets: bool = False,
        negatives: Any = None,
        **options: Any,
    ) -> None:
        del is_sorted, filter_per_worker
        check_kinds(edge_label_index=edge_label_index, neg_sampling_ratio=neg_sampling_ratio)
        if (edge_label_time is None) != (time_attr is None):
            missing = "time_attr" if time_attr is None else "edge_label_time"
            raise InvalidArgumentError(
                f"give both edge_label_time and time_attr, or neither: {missing!r} is not set"
            )
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        neg_sampling = layout_for(negatives, neg_sampling)
        if strict_negatives and neg_sampling is None:
            raise InvalidArgumentError("strict_negatives needs neg_sampling")
        if neighbor_sampler is not None and (
            strict_negatives or exclude_targets or negatives is not None
        ):
            raise InvalidArgumentError(
                "negatives, strict_negatives and exclude_targets have no effect on a custom "
                "neighbor_sampler"
            )
        self.edge_label_index = edge_label_index
        self.edge_label = edge_label
        self.edge_label_time = edge_label_time
        self.input_id = input_id
        self.neg_sampling = neg_sampling
        self.negatives = negatives
        self.strict_negatives = strict_negatives
        self.exclude_targets = exclude_targets
        self._link_options = {"strict": strict_negatives, "exclude_targets": exclude_targets}
        self._edge_type, self._links = split_edge_type(edge_label_index)
        modes = {
            "num_neighbors": num_neighbors,
            "replace": replace,
            "subgraph_type": subgraph_type,
            "disjoint": disjoint,
            "temporal_strategy": temporal_strategy,
            "time_attr": time_attr,
            "weight_attr": weight_attr,
            "directed": directed,
        }
        super().__init__(
            data,
            modes,
            self._edge_type is not None,
            neighbor_sampler=neighbor_sampler,
            transform=transform,
            transform_sampler_output=transform_sampler_output,
            **options_for_rebuilding(self, options),
        )
        if neighbor_sampler is None and not exclude_targets and isinstance(self._task, LinkTask):
            uniform = copy.copy(self._target)
            uniform.config = uniform.config._without_method()
            warn_if_links_see_themselves(uniform, self._task.triple, self.input_data)

    @property
    def link_sampler(self) -> BaseSampler:
        return self._sampler()

    def _make_sampler(self) -> NeighborSampler:
        strict, exclude = self._link_options["strict"], self._link_options["exclude_targets"]
        pool = None if is_fixed(self.negatives) else self.negatives
        return NeighborSampler._for_loader(
            self._target, strict_negatives=strict, exclude_targets=exclude, negatives=pool
        )

    def _batches(self, seed: int, epoch: int, plan: Plan) -> Iterator[Any]:
        task = self._task
        if isinstance(task, LinkTask) and task.pairs_per_link > 1 and not self._has_own_hooks:
            plan = plan_of_pairs(plan, len(task.nodes), task.pairs_per_link)
        return super()._batches(seed, epoch, plan)

    def _make_task(self, target: Target) -> LinkTask:
        refuse_to_lose_visits(target.config.method, self.transform_sampler_output)
        triple, links = link_type(target.schema, self._edge_type), self._links
        if links is None:
            self._links_epoch = target.graph.schema.epoch
            links = target.edges(target.schema.find(Kind.EDGE, triple).name)
        inputs = EdgeSamplerInput(
            id_tensor(self.input_id, "input_id"),
            *link_ends(target, triple, links),
            self._labels(),
            id_tensor(self.edge_label_time, "edge_label_time"),
            triple if target.heterogeneous else None,
        )
        return LinkTask(target, inputs, self.neg_sampling, self.negatives, **self._link_options)

    def _inputs_have_changed(self) -> bool:
        """All edges are links, and nothing was given for each of them."""
        given = (self._links, self.edge_label, self.edge_label_time, self.input_id)
        if any(values is not None for values in given) or is_fixed(self.negatives):
            return False
        return self._target.graph.schema.epoch != self._links_epoch

    def _labels(self) -> torch.Tensor | None:
        """As in PyG, labels that start at 0 move up by one to leave it to the negatives."""
        if self.edge_label is None:
            return None
        try:
            labels = torch.as_tensor(self.edge_label)
        except (RuntimeError, TypeError, ValueError) as error:
            raise ArgumentTypeError(f"edge_label must be an array of numbers: {error}") from None
        labels = labels[None] if labels.ndim == 0 else labels
        clashes = self.neg_sampling is not None and labels.numel() > 0 and labels.min() == 0
        return torch.as_tensor(labels + 1 if clashes else labels)
