"""What differs between sampling from nodes and from links."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    NegativeSampling,
    NodeSamplerInput,
)

from aethergraph import _arrays, _native
from aethergraph._arrays import Ids
from aethergraph._choices import parse_choice, protocol_enum
from aethergraph._native import Kind
from aethergraph.config import NO_IDS, node_inputs
from aethergraph.errors import InvalidArgumentError
from aethergraph.pytorch._inputs import link_type
from aethergraph.pytorch._negatives import fixed_ids, is_fixed, layout_for
from aethergraph.pytorch._pyg import Stores
from aethergraph.pytorch._sample import Output, Sample
from aethergraph.pytorch._target import Target


class NodeTask:
    """The seed nodes of a loader, and the fields that they add to each batch.

    A sample's metadata is as in PyG: (input_id, seed_time).
    """

    def __init__(self, target: Target, inputs: NodeSamplerInput) -> None:
        self._target = target
        self.inputs = inputs
        self._type = target.schema.find(Kind.NODE, inputs.input_type)
        self.node_type = self._type.name
        self.nodes = inputs.node
        _check_one_each(inputs.node, input_id=inputs.input_id)

    def to_native(self, **more: Any) -> tuple[_native.SamplingOptions, _native.Inputs]:
        config, schema = self._target.config, self._target.schema
        options = config._options(schema, self._type.index, **more)
        config._warn_if_seeds_have_no_edges(schema, self.node_type)
        return options, node_inputs(self.nodes, self.inputs.time)

    def from_raw(self, raw: _native.RawBatch) -> Sample:
        sample = _sample_of(self._target, raw)
        positions = sample.own[self.node_type].pop("input_id")
        inputs = self.inputs
        sample.metadata = _input_ids(inputs, positions), _pick(inputs.time, positions)
        return sample

    def sample_with(self, sampler: BaseSampler, positions: torch.Tensor) -> Output:
        return sampler.sample_from_nodes(self.inputs[positions])

    def place(self, metadata: Any, stores: Stores) -> None:
        input_id, time = metadata[:2]
        stores[self.node_type].update(input_id=input_id, seed_time=time, batch_size=len(input_id))


class LinkTask:
    """The links of a loader, their negatives, and the fields that they add to each batch.

    A sample's metadata is as in PyG: (input_id, edge_label_index, edge_label, edge_label_time), or
    for triplets (input_id, src_index, dst_pos_index, dst_neg_index, seed_time).

    Args:
        layout: PyG's `neg_sampling`.
        negatives: As for `LinkNeighborLoader`.
        options: Further members of `LinkOptions` in engine/sampling/query.h.
    """

    def __init__(
        self,
        target: Target,
        inputs: EdgeSamplerInput,
        layout: NegativeSampling | None,
        negatives: Any = None,
        **options: Any,
    ) -> None:
        self._target = target
        self.inputs = inputs
        self._layout = layout = layout_for(negatives, layout)
        self._options = options
        self.triple = link_type(target.schema, inputs.input_type)
        self._triplets = layout is not None and layout.is_triplet()
        self._pool = "fixed" if is_fixed(negatives) else negatives or "default"
        self._fixed: torch.Tensor | None = None
        # The engine takes fixed negatives as pairs, which follow their link.
        self.pairs_per_link = 1
        if layout is not None and is_fixed(negatives):
            self._fixed = fixed_ids(target.graph, self.triple[2], negatives, len(inputs.row))
            amount = self._fixed.shape[1:].numel()
            if layout.amount not in (1, amount):
                raise InvalidArgumentError(
                    f"neg_sampling has the amount {layout.amount}, but negatives has {amount} for "
                    "each link"
                )
            self.pairs_per_link += amount
        self.node_type = self.triple[0]
        self.nodes = inputs.row
        if inputs.label is not None and self._triplets:
            raise InvalidArgumentError(
                "triplets take no edge_label, so 'edge_label' needs to be undefined: use "
                "src_index, dst_pos_index and dst_neg_index, or neg_sampling='binary'"
            )
        _check_one_each(inputs.row, input_id=inputs.input_id, edge_label=inputs.label)

    def to_native(self, **more: Any) -> tuple[_native.SamplingOptions, _native.Inputs]:
        config, schema = self._target.config, self._target.schema
        layout = self._layout
        mode, amount = (layout.mode, layout.amount) if layout else ("none", 1)
        known = schema.types.get(self.triple)
        ends = [schema.types[end].index for end in self.triple[::2]]
        links = {
            "negatives": parse_choice(protocol_enum("Negatives"), mode, "neg_sampling"),
            "amount": float(amount if self._fixed is None else self.pairs_per_link - 1),
            "pool": parse_choice(protocol_enum("NegativePool"), self._pool, "negatives"),
            **({"edge_type": known.index} if known else {"end_types": ends}),
            **self._options,
        }
        return config._options(schema, links=links, **more), _native.Inputs(
            *self._pairs(),
            source_weights=_weights(layout.src_weight if layout else None),
            destination_weights=_weights(layout.dst_weight if layout else None),
        )

    def _pairs(self) -> tuple[Ids, Ids, Ids]:
        """The sources, destinations and times of the links and of any fixed negatives."""
        inputs, each = self.inputs, self.pairs_per_link
        src, dst = (_arrays.integers(end, "edge_label_index") for end in (inputs.row, inputs.col))
        times = NO_IDS if inputs.time is None else _arrays.integers(inputs.time, "edge_label_time")
        if self._fixed is None:
            return src, dst, times
        _check_one_each(inputs.row, edge_label_index=inputs.col, edge_label_time=inputs.time)
        return src.repeat(each), np.c_[dst, self._fixed.numpy()].ravel(), times.repeat(each)

    def from_raw(self, raw: _native.RawBatch) -> Sample:
        sample = _sample_of(self._target, raw)
        own = sample.own.get(self.triple) or sample.own[self.node_type]
        positions, src, dst = (own.pop(key) for key in ("input_id", "link_src", "link_dst"))
        if self._fixed is not None:
            positions = positions[:: self.pairs_per_link] // self.pairs_per_link
        count, input_id = len(positions), _input_ids(self.inputs, positions)
        label, time = _pick(self.inputs.label, positions), _pick(self.inputs.time, positions)
        # Negative i belongs to link i modulo their number.
        if self._triplets:
            others = dst[count:].view(-1, max(count, 1)).T.contiguous().squeeze(-1)
            if self._fixed is not None:
                others = others.view(count, *self._fixed.shape[1:])
            sample.metadata = input_id, src, dst[:count], others, time
            return sample
        if self._layout is not None:
            label = torch.ones(count, device="cpu") if label is None else label
            label = torch.cat([label, label.new_zeros(len(src) - count, *label.shape[1:])])
            time = _pick(time, torch.arange(len(src), device="cpu") % max(count, 1))
        sample.metadata = input_id, torch.stack([src, dst]), label, time
        return sample

    def sample_with(self, sampler: BaseSampler, positions: torch.Tensor) -> Output:
        more = {} if self._fixed is None else {"negatives": self._fixed[positions]}
        return sampler.sample_from_edges(self.inputs[positions], neg_sampling=self._layout, **more)

    def place(self, metadata: Any, stores: Stores) -> None:
        src, _, dst = self.triple
        links = stores.setdefault(self.triple, {})
        links["input_id"] = metadata[0]
        if self._triplets:
            stores[src].update(src_index=metadata[1], seed_time=metadata[4])
            stores[dst].update(
                dst_pos_index=metadata[2], dst_neg_index=metadata[3], seed_time=metadata[4]
            )
            links.update(edge_label_index=None, edge_label_time=None)
        else:
            links.update(
                edge_label_index=metadata[1], edge_label=metadata[2], edge_label_time=metadata[3]
            )


Task: TypeAlias = NodeTask | LinkTask


def _sample_of(target: Target, raw: _native.RawBatch) -> Sample:
    sample = target.from_raw(raw)
    if target.config.method == "pinsage":
        for triple in target.schema.edge_types:
            # The edges are not the graph's, so no id may pick the user's attributes for them.
            del sample.own[triple]["e_id"]
            # As an attribute, it follows a reordering of the edges.
            sample.attributes[triple]["visits"] = sample.own[triple].pop("visits")
    return sample


def _check_one_each(inputs: torch.Tensor, **columns: torch.Tensor | None) -> None:
    for name, values in columns.items():
        if values is not None and len(values) != len(inputs):
            raise InvalidArgumentError(f"{name} has {len(values)} rows for {len(inputs)} inputs")


def _pick(values: torch.Tensor | None, positions: torch.Tensor) -> torch.Tensor | None:
    return None if values is None else values[positions]


def _input_ids(inputs: Any, positions: torch.Tensor) -> Any:
    return positions if inputs.input_id is None else inputs.input_id[positions]


def _weights(values: torch.Tensor | None) -> NDArray[np.float64] | None:
    return None if values is None else _arrays.cast(_arrays.typed(values), "float64")[0].ravel()
