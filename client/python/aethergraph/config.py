"""The options of sampling, and their translation for the native module."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, SupportsFloat, TypeAlias

import numpy as np

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._choices import DirectionName, parse_choice, protocol_enum
from aethergraph._native import Kind
from aethergraph.errors import ArgumentTypeError, InvalidArgumentError
from aethergraph.schema import EdgeTypeName, Schema

Fanouts: TypeAlias = Sequence[int] | Mapping[Any, Sequence[int]]


NO_IDS = np.empty(0, np.int64)


def node_inputs(seeds: ArrayLike, times: ArrayLike | None = None) -> _native.Inputs:
    at = NO_IDS if times is None else _arrays.integers(times, "input_time")
    return _native.Inputs(
        seeds=_arrays.integers(seeds, "seeds"),
        destinations=NO_IDS,
        times=at,
        source_weights=None,
        destination_weights=None,
    )


@dataclass(frozen=True)
class SamplingConfig:
    """How to sample. docs/sampling.md explains the modes.

    Attributes:
        num_neighbors: How many neighbors to draw at each hop; -1 takes all. It may be a dict by
            edge type.
        replace: Whether a neighbor may be drawn twice.
        seed: The same seed gives the same sequence of batches. By default a random one.
        default_neighbors: For the edge types that a dict leaves out.
        direction: "in" follows edges backwards, as PyG does, and "out" forwards.
        attrs: The attributes to gather: by default none, and for None all but text and lists.
        raw: Whether text and lists come as a `Ragged`, which takes no time, and not as lists.
        disjoint: Whether each seed grows a tree of its own. With times, it always does.
        subgraph_type: "directional", "bidirectional" or "induced".
        time_attr: An attribute of edges or of nodes. Nothing later than a tree's seed is drawn.
        temporal_strategy: "uniform", or "last" for the latest.
        time_inclusive: Whether the seed's own time is early enough.
        time_window: Nothing older than the seed's time minus this is drawn.
        weight_attr: An attribute of edges, to draw in proportion to.
        weighted: Short for `weight_attr="edge_weight"`.
        method: "uniform"; "labor" to draw as many edges from fewer nodes; "pinsage" to take the
            nodes that walks visit most; or "hgt", which `HGTLoader` sets.
        blocks: Whether a loader's batches have `blocks`, a sparse matrix for each layer.
        num_walks, walk_length, stop_probability: For "pinsage": the walks from each node, the most
            visits that one makes, and the chance that it ends after each.
        metapaths: For "pinsage": by edge type, the types that a walk follows in turn in its place.
        num_samples: For "hgt": how many nodes of each type to draw at each hop; -1 takes all. It
            may be a dict by node type.
        deterministic: Changes nothing; sampling always is.
    """

    num_neighbors: Fanouts = (25, 10)
    replace: bool = False
    seed: int | None = None
    _: KW_ONLY
    default_neighbors: Sequence[int] | None = None
    direction: DirectionName = "in"
    attrs: Sequence[str] | None = ()
    disjoint: bool = False
    subgraph_type: str = "directional"
    time_attr: str | None = None
    temporal_strategy: str = "uniform"
    time_inclusive: bool = True
    time_window: int | None = None
    weight_attr: str | None = None
    weighted: bool = False
    deterministic: bool = True
    method: str = "uniform"
    blocks: bool = False
    num_walks: int = 50
    walk_length: int = 3
    stop_probability: float = 0.5
    metapaths: Mapping[EdgeTypeName, Sequence[EdgeTypeName]] | None = None
    num_samples: Fanouts | None = None
    raw: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.attrs, str):
            raise InvalidArgumentError(f"attrs must be a list of names, such as [{self.attrs!r}]")
        for name in "time_attr", "weight_attr":
            if not isinstance(given := getattr(self, name), str | None):
                raise ArgumentTypeError(f"{name} must be an attribute's name, not {given!r:.80}")
        if not isinstance(self.stop_probability, SupportsFloat):
            raise ArgumentTypeError(
                f"stop_probability must be a number, not {self.stop_probability!r:.80}"
            )
        if self.temporal_strategy not in ("uniform", "last"):
            raise InvalidArgumentError(
                f"temporal_strategy must be 'uniform' or 'last', not {self.temporal_strategy!r}"
            )

    def _options(
        self, schema: Schema, seed_type: int = 0, links: dict[str, Any] | None = None, **more: Any
    ) -> _native.SamplingOptions:
        """The options under the names of `SamplingOptions` in engine/sampling/query.h."""
        return _native.SamplingOptions(
            **{name: getattr(self, name) for name in _PASSED_ON},
            fanouts=self._fanouts(schema),
            direction=parse_choice(_native.Direction, self.direction, "direction"),
            seed_type=seed_type,
            attributes=None if self.attrs is None else list(self.attrs),
            subgraph=self._subgraph,
            time=self._time(),
            weight_attribute=self._weight,
            links=links,
            method=parse_choice(protocol_enum("Method"), self.method, "method"),
            walks=self._walks(schema),
            node_counts=self._node_counts(schema),
            **more,
        )

    @property
    def _subgraph(self) -> enum.Enum:
        return parse_choice(protocol_enum("Subgraph"), self.subgraph_type, "subgraph_type")

    @property
    def _weight(self) -> str | None:
        return self.weight_attr or ("edge_weight" if self.weighted else None)

    def _fanouts(self, schema: Schema) -> list[list[int]]:
        given = self.num_neighbors
        if isinstance(given, Mapping):
            by_name = {_edge_type(schema, name): hops for name, hops in given.items()}
        else:
            by_name = dict.fromkeys(schema.edge_types, given)
        if self.default_neighbors is not None:
            by_name = dict.fromkeys(schema.edge_types, self.default_neighbors) | by_name
        if missing := [name for name in schema.edge_types if name not in by_name]:
            raise InvalidArgumentError(
                "Missing number of neighbors for edge types: num_neighbors has nothing for edge "
                f"type {missing[0]}"
            )
        lists = [
            _arrays.integers(by_name.get(name, []), "num_neighbors").tolist()
            for name in schema.of_kind(Kind.EDGE)
        ]
        return [*lists, []]  # A single list would also cover the types that are added later.

    def _time(self) -> dict[str, Any] | None:
        latest, window = self.temporal_strategy == "last", self.time_window
        if self.time_attr is not None:
            window = None if window is None else _arrays.count(window, "time_window")
            return {
                "attribute": self.time_attr,
                "latest": latest,
                "inclusive": self.time_inclusive,
                "window": window,
            }
        needing = {
            "temporal_strategy": latest,
            "time_inclusive": not self.time_inclusive,
            "time_window": window is not None,
        }
        for name, given in needing.items():
            if given:
                raise InvalidArgumentError(f"{name} needs time_attr")
        return None

    def _walks(self, schema: Schema) -> dict[str, Any] | None:
        if self.method != "pinsage":
            for name in _WALK_FIELDS:
                if getattr(self, name) != getattr(SamplingConfig, name):
                    raise InvalidArgumentError(f"{name} needs method='pinsage'")
            return None
        paths = {} if self.metapaths is None else self.metapaths
        if not isinstance(paths, Mapping) or not all(
            path and not isinstance(path, str) for path in paths.values()
        ):
            raise InvalidArgumentError("metapaths must be a dict of lists of edge types")
        by_name = {schema.find(Kind.EDGE, name).name: path for name, path in paths.items()}
        return {
            # The engine's own limit is lower than what its fields can hold.
            "count": min(_arrays.count(self.num_walks, "num_walks", 1), 1 << 31),
            "length": min(_arrays.count(self.walk_length, "walk_length", 1), 1 << 31),
            "stop_probability": self.stop_probability,
            "metapaths": [
                [schema.find(Kind.EDGE, step).index for step in by_name.get(name, [])]
                for name in schema.of_kind(Kind.EDGE)
            ],
        }

    def _node_counts(self, schema: Schema) -> list[list[int]]:
        given = self.num_samples
        if given is None:
            return []
        if isinstance(given, Mapping):
            by_name = {schema.find(Kind.NODE, name).name: hops for name, hops in given.items()}
        else:
            by_name = dict.fromkeys(schema.node_types, given)
        reached = {triple[0 if self.direction == "in" else 2] for triple in schema.edge_types}
        if missing := sorted(reached - by_name.keys()):
            raise InvalidArgumentError(f"num_samples has nothing for node type {missing[0]!r}")
        return [
            _arrays.integers(by_name.get(name, []), "num_samples").tolist()
            for name in schema.of_kind(Kind.NODE)
        ]

    def _without_method(self) -> SamplingConfig:
        """The same modes, for uniform draws."""
        names = ("method", "num_samples", *_WALK_FIELDS)
        return replace(self, **{name: getattr(SamplingConfig, name) for name in names})

    def _warn_if_seeds_have_no_edges(self, schema: Schema, seed_type: str) -> None:
        end, verb = (2, "ends") if self.direction == "in" else (0, "starts")
        if not any(triple[end] == seed_type for triple in schema.edge_types):
            warnings.warn(
                f"no edge type {verb} at {seed_type!r}, so batches will have no edges: add "
                "reverse edge types, or change direction",
                stacklevel=2,
            )


def _edge_type(schema: Schema, name: Any) -> Any:
    try:
        return schema.find(Kind.EDGE, name).name
    except InvalidArgumentError as error:
        raise InvalidArgumentError(
            f"Not all edge types specified in 'num_neighbors' exist in the graph: {error}"
        ) from None


_WALK_FIELDS = ("num_walks", "walk_length", "stop_probability", "metapaths")
# `_options` translates these fields, or the engine has no use for them. Every other field goes to
# the engine as it is, under its own name.
_TRANSLATED = {
    *_WALK_FIELDS,
    "attrs",
    "default_neighbors",
    "deterministic",
    "direction",
    "method",
    "num_neighbors",
    "num_samples",
    "raw",
    "seed",
    "subgraph_type",
    "temporal_strategy",
    "time_attr",
    "time_inclusive",
    "time_window",
    "weight_attr",
    "weighted",
}
_PASSED_ON = [field.name for field in fields(SamplingConfig) if field.name not in _TRANSLATED]
