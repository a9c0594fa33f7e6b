"""Opens the graph behind a loader's `data`, and turns its raw batches into PyG's fields."""

from __future__ import annotations

import copy
import dataclasses
import functools
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData, TemporalData

from aethergraph import _arrays, _native, _notes
from aethergraph._pyg_parts import TYPE_NAMES, Extras, edge_index_of, with_type_names
from aethergraph._queries import read_rows
from aethergraph.config import SamplingConfig
from aethergraph.errors import InvalidArgumentError
from aethergraph.live import LiveGraph
from aethergraph.pytorch import _pyg, _q8, stores
from aethergraph.pytorch._blocks import add_blocks
from aethergraph.pytorch._cache import CachedReads
from aethergraph.pytorch._device import NarrowIds, in_own_pool, needs_gradients
from aethergraph.pytorch._frames import Frames
from aethergraph.pytorch._pyg import Stores
from aethergraph.pytorch._rdma_rows import defer_gathers
from aethergraph.pytorch._sample import Sample, ids_key
from aethergraph.rdma import RdmaFeatureClient
from aethergraph.schema import Schema, TypeInfo, describe
from aethergraph.subgraph import Splitter
from aethergraph.view import GraphView


@dataclasses.dataclass(frozen=True)
class Delivery:
    """How raw batches will reach a device, which decides what is left undone on the host."""

    # The device on which q8 rows and 32-bit ids are widened, or None for the host.
    widens_on: torch.device | None = None
    # Pins the pool of raw batches. It is set only if no user code sees them on the host.
    uploader: _native.PoolUploader | None = None
    # The client that gathers to the device the rows which raw batches leave out.
    gpu_direct: RdmaFeatureClient | None = None


class Target:
    """The graph that a loader samples, with all that is needed to make batches of its replies.

    Node types and edge types that are added to the graph later do not show in the batches.

    Args:
        typed: Whether batches are `HeteroData` even if the graph is homogeneous.
        cached: Reads through the feature cache, if the loader has one.
    """

    def __init__(
        self, data: Any, config: SamplingConfig, typed: bool, cached: CachedReads | None = None
    ) -> None:
        self.data = data
        self.cached = cached
        self.graph, self._extras = _open(data, {config.time_attr, config._weight})
        self.schema = self.graph.schema
        self.heterogeneous = typed or self.graph._is_heterogeneous(self.schema)
        if config.attrs is not None:
            self._extras = {name: held.only(config.attrs) for name, held in self._extras.items()}
            in_python = {name for held in self._extras.values() for name in held.names()}
            wanted = [a for a in config.attrs if a not in in_python or self.schema.holders(a)]
            config = dataclasses.replace(config, attrs=wanted)
        self._frames = Frames(self.graph._source, self.schema, config.attrs)
        self.config = config = dataclasses.replace(config, attrs=self._frames.attrs)
        # Batches take their class and their private attributes from it.
        self.template = data
        if note := _notes.read(self.graph._source, self.schema, TYPE_NAMES):
            self.template = with_type_names(note)
        if not self.heterogeneous:
            _warn_of_shared_names(self.schema, config.attrs)
        self._directional = config._subgraph.name == "DIRECTIONAL"
        self._split = Splitter(self.schema)
        self._counted = _types_with_num_nodes(data, self.schema)
        self.delivery = Delivery()
        if config.blocks and any(held.adjacency for held in self._extras.values()):
            raise InvalidArgumentError(
                "blocks take the place of adj_t: give the data an edge_index"
            )

    def with_delivery(self, delivery: Delivery) -> Target:
        """Returns a copy, so that running passes keep the delivery that they began with."""
        twin = copy.copy(self)
        twin.delivery = delivery
        return twin

    @functools.cached_property
    def own_source(self) -> tuple[_native.Source, _native.PoolUploader]:
        """The graph with a pool that nobody else uses, and what keeps that pool pinned."""
        return self.graph._source_with_own_pool(), _native.PoolUploader()

    @property
    def needs_wide_edges(self) -> bool:
        """Whether the host works on a batch's edges, to give them the form of the data's."""
        return any(held.adjacency or held.device for held in self._extras.values())

    @property
    def has_learned_tensors(self) -> bool:
        return needs_gradients([(held.whole, held.sliced) for held in self._extras.values()])

    def from_raw(self, raw: _native.RawBatch) -> Sample:
        sample, delivery = Sample({}, epoch=raw[0]), self.delivery
        for name, part in self._split(raw).items():
            if not self._directional:
                self._drop_hop_counts(name, part.own)
            sample.own[name] = {
                key: value if isinstance(value, list) else torch.from_numpy(value)
                for key, value in part.own.items()
            }
            sample.attributes[name] = {
                key: _q8.tensor_for(delivery.widens_on, rows, self._keeps_raw(key))
                for key, rows in part.attributes.items()
            }
            own, attributes = sample.own[name], sample.attributes[name]
            if delivery.uploader is not None:
                _mark_in_own_pool([*own.values(), *attributes.values()], delivery.uploader)
            if self.cached is not None:
                self.cached.complete(own, attributes)
            if delivery.gpu_direct is not None and delivery.widens_on is not None:
                attributes |= defer_gathers(delivery.gpu_direct, delivery.widens_on, name, own)
            self._frames.join(attributes, delivery.widens_on)
        if self.config.blocks:
            unseen = delivery.uploader is not None and not self.needs_wide_edges
            add_blocks(sample.own, self.config.direction, delivery.widens_on if unseen else None)
        return sample

    def _keeps_raw(self, attribute: str) -> bool:
        return self.config.raw or attribute in self._frames.lists

    def _drop_hop_counts(self, name: Any, own: dict[str, Any]) -> None:
        own.pop("num_sampled_nodes", None)
        if own.pop("num_sampled_edges", None) is not None:
            warnings.warn(
                f"edge type {name} stays directional: it does not seem to have a reverse edge "
                "type, or has several",
                stacklevel=2,
            )

    def to_stores(self, sample: Sample) -> Stores:
        whole = self._extras.get(None, Extras()).whole
        result: Stores = {None: whole | {"graph_epoch": sample.epoch}}
        attributes = self._attributes_of(sample)
        for name, own in sample.own.items():
            key, stored, extras = ids_key(name), attributes[name], self._extras.get(name)
            if extras is not None and key == "e_id":
                own, stored = _edges_as_given(extras, name, sample, stored)
            if extras is not None:
                ids = own.get(key) if extras.sliced else None
                stored = stored | extras.for_batch(None if ids is None else ids.long())
            if (device := self.delivery.widens_on) is not None:
                own = own | _widened_on(device, own)
            # PyG counts a batch's edges by the first field that has them, and that must be the
            # one that transforms change. As in PyG, a user's own `n_id` or `e_id` replaces ours.
            edges = {"edge_index": None} if key == "e_id" else {}
            result[name] = edges | stored | own | {key: stored.get(key, own.get(key))}
            if name in self._counted:
                result[name]["num_nodes"] = len(sample.own[name][key])
        return result

    def _attributes_of(self, sample: Sample) -> Stores:
        """Every type's attributes, all of one epoch. Any that the sample lacks are gathered."""
        kept = sample.attributes
        if kept.keys() >= sample.own.keys():
            return kept
        source, schema = self.graph._source, self.schema
        if isinstance(self.graph, LiveGraph):
            schema = describe(source := source.pin())
            kept = kept if schema.epoch == sample.epoch else {}
        for name in self.config.attrs or ():
            if not schema.holders(name):
                raise InvalidArgumentError(f"no node or edge has the attribute {name!r}")
        return kept | {
            name: self._gather(source, schema.types[name], own.get(ids_key(name)))
            for name, own in sample.own.items()
            if name not in kept
        }

    def _gather(
        self, source: _native.Source, info: TypeInfo, ids: torch.Tensor | None
    ) -> dict[str, Any]:
        wanted, owner = self.config.attrs, (info.kind, info.index)

        def rows(key: str) -> Any:
            numbers = _arrays.integers(ids, "ids")
            if self.cached is not None and not info.attributes[key].ragged:
                return self.cached.rows(source, owner, key, numbers)
            return _pyg.rows(read_rows(source, owner, key, numbers, True), self._keeps_raw(key))

        attributes = {
            key: rows(key)
            for key, held in info.attributes.items()
            if ids is not None and (not held.ragged if wanted is None else key in wanted)
        }
        self._frames.join(attributes, self.delivery.widens_on)
        return attributes

    def edges(self, triple: Any) -> torch.Tensor:
        if isinstance(self.data, TemporalData):
            return torch.as_tensor(self.data.edge_index)
        if isinstance(self.data, Data | HeteroData):
            homogeneous = isinstance(self.data, Data)
            return edge_index_of(self.data._store if homogeneous else self.data[triple])
        return torch.from_numpy(self.graph.edges(triple))


def _edges_as_given(
    extras: Extras, triple: Any, sample: Sample, attributes: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A batch's fields and attributes of edges, in the form and on the device of the data's."""
    own = dict(sample.own[triple])
    if (adjacency := extras.adjacency) is not None:
        # A model pairs the matrix's entries with the attributes by their order.
        order = adjacency.order_of(own["edge_index"])
        own["edge_index"] = own["edge_index"][:, order]
        own["e_id"] = None if own.get("e_id") is None else own["e_id"][order]
        attributes = {name: _pyg.reordered(rows, order) for name, rows in attributes.items()}
        sources, destinations = (len(sample.own[end]["n_id"]) for end in triple[::2])
        size = sources, destinations
        own[adjacency.name] = adjacency.for_batch(own["edge_index"], own["e_id"], size)
    if not extras.has_edge_index:
        own["edge_index"] = None
    elif extras.device is not None:
        own["edge_index"] = own["edge_index"].clone().to(extras.device)  # See `in_own_pool`.
    return own, attributes


def _warn_of_shared_names(schema: Schema, wanted: Sequence[str] | None) -> None:
    """A `Data` has one namespace, but a live graph may give a name to nodes and to edges."""
    for info in schema.node_types.values():
        for name in info.attributes:
            if (wanted is None or name in wanted) and len(schema.holders(name)) > 1:
                warnings.warn(
                    f"nodes and edges both have the attribute {name!r}, and a batch has only the "
                    "edges': rename one, or use HeteroNeighborLoader",
                    stacklevel=2,
                )


def _mark_in_own_pool(fields: list[Any], uploader: _native.PoolUploader) -> None:
    for field in fields:
        if isinstance(rows := getattr(field, "rows", field), torch.Tensor):
            in_own_pool(rows, uploader)


def _widened_on(device: torch.device, own: dict[str, Any]) -> dict[str, NarrowIds]:
    return {
        key: NarrowIds(ids, device)
        for key in ("n_id", "edge_index", "e_id")
        if isinstance(ids := own.get(key), torch.Tensor) and ids.dtype == torch.int32
    }


def _types_with_num_nodes(data: Any, schema: Schema) -> set[str]:
    """As in PyG, batches state a count only if the data does. PyG infers any other from `x` or
    `n_id`, so that it follows what a transform does to them.
    """
    if isinstance(data, HeteroData):
        return {name for name, store in data.node_items() if "num_nodes" in store}
    return set(schema.node_types) if isinstance(data, Data) and "num_nodes" in data else set()


def _open(data: Any, needed: set[str | None]) -> tuple[GraphView, dict[Any, Extras]]:
    if isinstance(data, GraphView):
        return data._twin(), {}
    if isinstance(data, tuple | list) and len(data) == 2:
        return stores.to_graph(data[0], data[1], needed)
    return _pyg.to_graph(data, needed=needed)
