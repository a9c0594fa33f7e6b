"""The node features that a dataset's rows leave out, and that their reader takes from its cache."""

from __future__ import annotations

import dataclasses
import pickle
import threading
import weakref

import torch

from aethergraph import _arrays, _native
from aethergraph._frame_layout import parts_in
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.feature_cache import FeatureCache, _known
from aethergraph.live import LiveGraph
from aethergraph.pytorch._cache import CachedReads
from aethergraph.pytorch._pyg import Stores
from aethergraph.pytorch.loader import Loader
from aethergraph.schema import Schema
from aethergraph.view import GraphView

# For each cache, the graphs of its latest rows: by their pickles, the open graph and its schema.
_graphs = weakref.WeakKeyDictionary[FeatureCache, dict[bytes, tuple[GraphView, Schema]]]()
# Two stay open, for a training and a validation dataset that take turns.
_KEPT_OPEN = 2
# The caches that came with rows from another process. Nothing else here would keep them.
_adopted: list[FeatureCache] = []
_lock = threading.Lock()


@dataclasses.dataclass(frozen=True)
class LeftOut:
    """Travels with each row, and says which attributes it lacks and where to read them."""

    # Pickled, so that it is opened once and not for each row. It stays at one epoch.
    graph: bytes
    cache: bytes
    cache_identity: str
    names: frozenset[str]

    @classmethod
    def plan(cls, graph: GraphView, cache: FeatureCache, attrs: set[str] | None) -> LeftOut:
        """`attrs` are the names of the attributes that batches have, or None for all."""
        own_ids = any("n_id" in info.attributes for info in graph.schema.node_types.values())
        if own_ids and (attrs is None or "n_id" in attrs):
            raise InvalidArgumentError(
                "a dataset's feature_cache finds rows by n_id, which the graph's attribute of that "
                "name would replace: leave it out of attrs"
            )
        # A frame travels whole, so its parts are never left out.
        in_frames = {name for info in graph.schema.types.values() for name in parts_in(info)}
        names = _native.cached_attributes(graph._source) - in_frames
        wanted = frozenset(names if attrs is None else names & attrs)
        return cls(pickle.dumps(graph), pickle.dumps(cache), cache._identity, wanted)

    def narrow(self, loader: Loader) -> None:
        """Makes a worker's loader sample the same epoch, without these attributes."""
        if isinstance(loader.data, LiveGraph):
            loader.data = pickle.loads(self.graph)
        attrs = loader._config.attrs
        if attrs is None:
            types = loader.data.schema.types.values()
            attrs = sorted(
                {
                    name
                    for info in types
                    for name, held in info.attributes.items()
                    if not held.ragged
                }
            )
        kept = [name for name in attrs if name not in self.names]
        loader._config = dataclasses.replace(loader._config, attrs=kept)
        loader._open()

    def restore(self, stores: Stores, heterogeneous: bool, device: torch.device | None) -> None:
        """Adds the attributes to a batch's stores."""
        cache, graph, schema = self._open()
        reads = CachedReads(cache, device, _native.CacheStats(0, 0))
        for info in schema.node_types.values():
            store = stores[info.name if heterogeneous else None]
            ids, owner = _arrays.integers(store["n_id"], "n_id"), (info.kind, info.index)
            for name in info.attributes:
                if name in self.names and name not in store:
                    store[name] = reads.rows(graph._source, owner, name, ids)

    def _open(self) -> tuple[FeatureCache, GraphView, Schema]:
        with _lock:
            if (cache := _known.get(self.cache_identity)) is None:
                _adopted.append(cache := pickle.loads(self.cache))
            graphs = _graphs.setdefault(cache, {})
            graphs[self.graph] = opened = graphs.pop(self.graph, None) or self._open_graph()
            if len(graphs) > _KEPT_OPEN:
                del graphs[next(iter(graphs))]
            return cache, *opened

    def _open_graph(self) -> tuple[GraphView, Schema]:
        try:
            graph: GraphView = pickle.loads(self.graph)
        except StateError as error:
            raise StateError(
                "this row has no features, and the graph no longer has its epoch; a dataset keeps "
                f"those of its last two readings, while it exists: {error}"
            ) from error
        return graph, graph.schema
