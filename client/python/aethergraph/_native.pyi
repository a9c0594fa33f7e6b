import enum
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type _Path = str | PathLike[str]
type _Ids = NDArray[np.int64]
type TypedArray = tuple[NDArray[Any], str]
# (is_edge, type, name, is_attribute, array)
type RawField = tuple[bool, int, str, bool, TypedArray]
type RawBatch = tuple[int, list[RawField]]
# (name, count, id bound, [(name, dtype, row shape)], type of the external ids)
type RawType = tuple[str, int, int, list[tuple[str, str, list[int]]], str]
# (node types, [(edge type, source type, destination type)], epoch, bytes)
type RawSchema = tuple[list[RawType], list[tuple[RawType, int, int]], int, int]
# (format, schema, edges read, reverses added, repeats dropped, notes)
type RawSummary = tuple[Format, RawSchema, int, int, int, list[bytes]]
type _Progress = Callable[[str, float], object] | None
# (source type, relation, destination type, sources, destinations)
type TypedEdges = tuple[int, str, int, TypedArray, TypedArray]

DEFAULT_POOL_BYTES: int

class Direction(enum.Enum):
    IN = 0
    OUT = 1

class Kind(enum.Enum):
    NODE = 0
    EDGE = 1

class Subgraph(enum.Enum):
    DIRECTIONAL = 0
    BIDIRECTIONAL = 1
    INDUCED = 2

class Negatives(enum.Enum):
    NONE = 0
    BINARY = 1
    TRIPLET = 2

class Format(enum.Enum):
    AUTO = 0
    EDGES = 1
    ADJACENCY = 2
    MTX = 3
    SHARDED = 4
    NESTED = 5
    OGB = 6
    PARQUET = 7

class Lines(enum.Enum):
    EDGES = 0
    ADJACENCY = 1

class Header(enum.Enum):
    AUTO = 0
    YES = 1
    NO = 2

class Ids(enum.Enum):
    AUTO = 0
    KEEP = 1
    MAP = 2
    STRING = 3

class ImportOptions:
    def __init__(
        self,
        format: Format,
        lines: Lines,
        columns: str | None,
        header: Header,
        ids: Ids,
        num_nodes: int | None,
        time_digits: int | None,
        undirected: bool,
        dedupe: bool,
        index: str,
        features: Sequence[tuple[str, _Path]],
        labels: Sequence[tuple[str, _Path]],
        dtype: str | None,
    ) -> None: ...

class ReadOptions:
    def __init__(
        self, storage: str, validation: str, cache_bytes: int | None, sqpoll: bool
    ) -> None: ...
    @property
    def unavailable(self) -> bytes: ...
    def disk_stats(self) -> tuple[int, int, int, int]: ...

class Source:
    def describe(self) -> RawSchema: ...
    def pin(self) -> Source: ...
    @property
    def lease(self) -> tuple[str, int]: ...
    def checkpoint(self) -> None: ...
    def neighbors(self, type: int, direction: Direction, node: int, /) -> TypedArray: ...
    def degrees(self, type: int, direction: Direction, nodes: _Ids, /) -> TypedArray: ...
    def has_edges(self, type: int, src: _Ids, dst: _Ids, /) -> TypedArray: ...
    def partitions(self, threads: int, /) -> RawBatch: ...
    def external_ids(self, type: int, nodes: _Ids, /) -> RawBatch: ...
    def nodes(self, type: int, numbers: _Ids, texts: Sequence[bytes], /) -> TypedArray: ...
    def features(self, kind: Kind, type: int, name: str, ids: _Ids, /) -> TypedArray: ...

class Credentials:
    def __init__(
        self,
        token: str,
        token_file: str,
        tls: bool,
        tls_ca: str,
        tls_cert: str,
        tls_key: str,
        server_name: str,
        /,
    ) -> None: ...

class RemoteSource(Source):
    @staticmethod
    def connect(
        addresses: Sequence[str],
        transport: str,
        timeout: float,
        pool_bytes: int,
        credentials: Credentials,
        /,
    ) -> RemoteSource: ...
    @property
    def transport(self) -> str: ...
    def pin_again(self, lease: int, /) -> Source: ...
    def metrics(self) -> str: ...
    def backup(self, target: _Path, /) -> None: ...

def backup(graph: _Path, target: _Path, /) -> None: ...
def metrics() -> str: ...
def enable_metrics(enabled: bool, /) -> None: ...
def set_trace_source(source: Callable[[], str], /) -> None: ...

class PrefetchStats:
    def __init__(self, hits: int, misses: int, wait_seconds: float, /) -> None: ...
    def read(self) -> tuple[int, int, float]: ...

class Store:
    @staticmethod
    def from_edges(num_nodes: int, src: TypedArray, dst: TypedArray, /) -> Store: ...
    @staticmethod
    def from_typed_edges(
        nodes: Sequence[tuple[str, int]], edges: Sequence[TypedEdges], /
    ) -> Store: ...
    @staticmethod
    def from_csr(offsets: TypedArray, neighbors: TypedArray, symmetric: bool, /) -> Store: ...
    @staticmethod
    def from_feature_file(path: _Path, name: str, options: ReadOptions, /) -> Store: ...
    @staticmethod
    def load(path: _Path, options: ReadOptions, index: str | None) -> Store: ...
    @staticmethod
    def from_agwal(path: _Path, num_nodes: int, /) -> Store: ...
    @staticmethod
    def open(
        path: _Path, index: str | None, auto_checkpoint: bool, options: ReadOptions
    ) -> Store: ...
    def static_copy(self) -> Store: ...
    def live_copy(self, index: str, /) -> Store: ...
    def permuted(self, orders: Sequence[_Ids], /) -> Store: ...
    def close(self) -> None: ...
    def set_attribute(self, kind: Kind, type: int, name: str, values: TypedArray, /) -> None: ...
    def load_attribute(
        self, type: int, name: str, path: _Path, options: ReadOptions, /
    ) -> None: ...
    def save(self, path: _Path, index: str, /) -> None: ...
    def source(self, pool_bytes: int, /) -> Source: ...

class Action(enum.Enum):
    INSERT_EDGES = 0
    DELETE_EDGES = 1
    UPDATE_FEATURES = 2
    ADD_NODES = 3
    ENSURE_NODES = 4

class EventSender:
    @staticmethod
    def connect(
        address: str, key: bytes | None, key_file: _Path | None, mtu: int | None, rate: float | None
    ) -> EventSender: ...
    def send_rows(
        self,
        action: Action,
        type: str,
        ids: TypedArray,
        dst: TypedArray | None,
        attributes: Sequence[tuple[str, TypedArray]],
    ) -> None: ...
    def send_count(self, action: Action, type: str, count: int, /) -> None: ...
    def flush(self) -> None: ...
    def stats(self) -> tuple[int, int, int]: ...

class GatheredRows:
    gpu: int
    dtype: str
    shape: list[int]
    def on_host(self) -> TypedArray: ...
    def use_on(self, stream: int, /) -> None: ...
    def capsule(self, versioned: bool, /) -> object: ...

class RdmaFeatureClient:
    @staticmethod
    def connect(
        address: str,
        device: str,
        port: int | None,
        gid_index: int | None,
        mtu: int | None,
        timeout: float,
        retries: int,
        pool_bytes: int,
        credentials: Credentials,
    ) -> RdmaFeatureClient: ...
    def gather(self, ids: _Ids, name: str, node_type: str, gpu: int, /) -> GatheredRows: ...
    def stats(self) -> tuple[int, int, int, int, int, str]: ...

def with_rdma_features(graph: Source, features: RdmaFeatureClient, /) -> Source: ...

class FedStage:
    def __init__(self, dtype: str, length: int, gpu: int, /) -> None: ...
    def compact(self, slots: TypedArray, ids: _Ids, /) -> tuple[GatheredRows, list[int]]: ...

def launch_compaction(
    gpu: int,
    slots: int,
    wanted: int,
    count: int,
    row_bytes: int,
    out: int,
    torn_count: int,
    torn: int,
    stream: int,
    /,
) -> None: ...

class WriteBatch:
    def insert_edges(
        self,
        type: int,
        src: TypedArray,
        dst: TypedArray,
        attributes: Sequence[tuple[str, TypedArray]],
        /,
    ) -> None: ...
    def delete_edges(self, type: int, src: TypedArray, dst: TypedArray, /) -> None: ...
    def add_nodes(self, type: int, count: int, expected_first: int | None) -> None: ...
    def update_features(
        self, kind: Kind, type: int, name: str, ids: TypedArray, rows: TypedArray, /
    ) -> None: ...
    def add_node_type(self, name: str, expected_index: int | None) -> None: ...
    def add_edge_type(
        self, src: int, relation: str, dst: int, expected_index: int | None
    ) -> None: ...
    def add_attribute(
        self, kind: Kind, type: int, name: str, dtype: str, shape: Sequence[int], /
    ) -> None: ...
    def commit(self, source: Source, key: str, /) -> tuple[int, list[int]]: ...

class TimeOptions:
    def __init__(
        self, attribute: str, latest: bool, inclusive: bool, window: int | None
    ) -> None: ...

class LinkOptions:
    def __init__(
        self,
        edge_type: int,
        negatives: Negatives,
        amount: float,
        strict: bool,
        exclude_targets: bool,
        end_types: Sequence[int] | None,
    ) -> None: ...

class Inputs:
    def __init__(
        self,
        seeds: _Ids,
        destinations: _Ids,
        times: _Ids,
        source_weights: NDArray[np.float64] | None,
        destination_weights: NDArray[np.float64] | None,
    ) -> None: ...

class SamplingOptions:
    def __init__(
        self,
        fanouts: Sequence[Sequence[int]],
        direction: Direction,
        replace: bool,
        seed_type: int,
        attributes: Sequence[str] | None,
        disjoint: bool,
        subgraph: Subgraph,
        time: TimeOptions | None,
        weight_attribute: str | None,
        links: LinkOptions | None,
    ) -> None: ...

class Prefetcher:
    def __iter__(self) -> Self: ...
    def __next__(self) -> RawBatch: ...

class Loader:
    @staticmethod
    def create(
        source: Source,
        sampling: SamplingOptions,
        inputs: Inputs,
        threads: int,
        depth: int,
        stats: PrefetchStats | None = None,
        /,
    ) -> Loader: ...
    def start(
        self, seed: int, epoch: int, order: _Ids, ends: _Ids, first_index: int, /
    ) -> Prefetcher: ...

def schedule(
    count: int, batch_size: int, shuffle: bool, drop_last: bool, seed: int, epoch: int, /
) -> tuple[TypedArray, TypedArray]: ...
def sample(
    source: Source, options: SamplingOptions, inputs: Inputs, seed: int, epoch: int, index: int, /
) -> RawBatch: ...
def sample_each(
    source: Source,
    options: SamplingOptions,
    inputs: Sequence[Inputs],
    seed: int,
    first_index: int,
    threads: int,
    /,
) -> Prefetcher: ...
def save_features(path: _Path, values: TypedArray, /) -> None: ...
def read_graph(
    input: _Path, options: ImportOptions, progress: _Progress
) -> tuple[Store, RawSummary]: ...
def convert(
    input: _Path, output: _Path, options: ImportOptions, memory: int | None, progress: _Progress
) -> RawSummary: ...
def write_shards(
    store: Store, path: _Path, shards: int, levels: Sequence[int], lines: Lines, /
) -> Path: ...
