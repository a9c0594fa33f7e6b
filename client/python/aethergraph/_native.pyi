import enum
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]
_Ids: TypeAlias = NDArray[np.int64]
TypedArray: TypeAlias = tuple[NDArray[Any], str]
# (is_edge, type, name, is_attribute, array)
RawField: TypeAlias = tuple[bool, int, str, bool, TypedArray]
RawBatch: TypeAlias = tuple[int, list[RawField]]
# (name, count, id bound, [(name, dtype, row shape)], type of the external ids, deleted, mirror)
RawType: TypeAlias = tuple[str, int, int, list[tuple[str, str, list[int]]], str, int, int | None]
# (node types, [(edge type, source type, destination type)], epoch, bytes)
RawSchema: TypeAlias = tuple[list[RawType], list[tuple[RawType, int, int]], int, int]
# (format, schema, edges read, reverses added, repeats dropped, notes)
RawSummary: TypeAlias = tuple[Format, RawSchema, int, int, int, list[bytes]]
_Progress: TypeAlias = Callable[[str, float], object] | None
# (source type, relation, destination type, sources, destinations)
TypedEdges: TypeAlias = tuple[int, str, int, TypedArray, TypedArray]

DEFAULT_POOL_BYTES: int

class Direction(enum.Enum):
    IN = 0
    OUT = 1

class Kind(enum.Enum):
    NODE = 0
    EDGE = 1

class Format(enum.Enum):
    AUTO = 0
    EDGES = 1
    ADJACENCY = 2
    MTX = 3
    SHARDED = 4
    NESTED = 5
    OGB = 6
    PARQUET = 7
    TABLES = 8
    SQLITE = 9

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
    separator: str
    comments: bool | None
    first_id: int | None
    id_column: str | None
    label_column: str | None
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

# (name, count, names of the attributes)
_Outline: TypeAlias = tuple[str, int, Sequence[str]]

class Schema:
    def __init__(
        self, nodes: Sequence[_Outline], edges: Sequence[tuple[_Outline, int, int]], /
    ) -> None: ...
    def shown_types(self, kind: Kind, /) -> list[int]: ...
    def find_type(self, kind: Kind, name: Sequence[str], /) -> int: ...
    def find_owner(
        self, attribute: str, kind: Kind | None, name: Sequence[str]
    ) -> tuple[Kind, int]: ...

def enum_values(name: str, /) -> dict[str, int]: ...

class Source:
    def describe(self) -> RawSchema: ...
    def pin(self) -> Source: ...
    @property
    def lease(self) -> tuple[str, int]: ...
    @property
    def name_on_shards(self) -> tuple[int, int, str | None, list[tuple[str, int]]] | None: ...
    def checkpoint(self) -> None: ...
    def compact(self) -> None: ...
    def purge(self) -> None: ...
    def add_tag(self, name: str, /) -> int: ...
    def drop_tag(self, name: str, /) -> None: ...
    def list_tags(self) -> dict[str, int]: ...
    def pin_tag(self, name: str, /) -> Source: ...
    def backup(self, target: _Path, /) -> int: ...
    def read(self, query: str, /, **fields: Any) -> RawBatch: ...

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

class SeenEpoch:
    def __init__(self, epoch: int, /) -> None: ...
    @property
    def value(self) -> int: ...

class RemoteSource(Source):
    @staticmethod
    def connect(
        addresses: Sequence[str],
        transport: str,
        timeout: float,
        pool_bytes: int,
        credentials: Credentials,
        seen: SeenEpoch,
        /,
    ) -> RemoteSource: ...
    @property
    def transport(self) -> str: ...
    def pin_again(self, lease: int, /) -> Source: ...
    def pin_on_shards_again(
        self, epoch: int, run: int, tag: str | None, leases: Sequence[tuple[str, int]]
    ) -> Source: ...
    @property
    def shards(self) -> list[list[str]]: ...
    def role(self) -> tuple[int, int, int, int, str, int, int]: ...
    def promote(self) -> list[str]: ...
    def metrics(self) -> str: ...

def backup(graph: _Path, target: _Path, /) -> int: ...
def stored_epoch(graph: _Path, /) -> int: ...
def map_array(path: _Path, /) -> TypedArray: ...
def metrics() -> str: ...
def enable_metrics(enabled: bool, /) -> None: ...
def set_trace_source(source: Callable[[], str], /) -> None: ...

class PrefetchStats:
    def __init__(self, hits: int, misses: int, wait_seconds: float, /) -> None: ...
    def read(self) -> tuple[int, int, float]: ...

class CacheStats:
    def __init__(self, hits: int, misses: int, /) -> None: ...
    def read(self) -> tuple[int, int]: ...

class CacheAction(enum.Enum):
    RESIZE = 0
    WRITE = 1
    READ = 2

class CacheStep:
    action: CacheAction
    table: int
    row_bytes: int
    number: int
    awaited: bool
    def slots(self) -> TypedArray: ...
    def rows(self) -> TypedArray: ...

class DeviceQueue:
    def take_steps_for(self, ticket: int, /) -> list[CacheStep]: ...

CACHED_PREFIX: str

class FeatureCache:
    @staticmethod
    def create(budget: int | None, queue: DeviceQueue | None, pool_bytes: int) -> FeatureCache: ...
    def wrap(self, graph: Source, stats: CacheStats, rdma: RdmaFeatureClient | None) -> Source: ...
    def stats(self) -> tuple[int, int]: ...
    def bytes(self) -> int: ...

def cached_attributes(source: Source, /) -> set[str]: ...
def with_own_pool(local: Source, pool_bytes: int, /) -> Source: ...

class PoolUploader:
    def upload(self, gpu: int, source: int, size: int, target: int, stream: int, /) -> bool: ...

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
    def load(path: _Path, options: ReadOptions, index: str | None, tag: str | None) -> Store: ...
    @staticmethod
    def from_agwal(path: _Path, num_nodes: int, /) -> Store: ...
    @staticmethod
    def open(
        path: _Path, index: str | None, auto_checkpoint: bool, options: ReadOptions
    ) -> Store: ...
    def static_copy(self) -> Store: ...
    def schema(self) -> RawSchema: ...
    def live_copy(self, index: str, /) -> Store: ...
    def permuted(self, orders: Sequence[_Ids], /) -> Store: ...
    def close(self) -> None: ...
    def add_node_type(self, name: str, count: int) -> None: ...
    def set_attribute(self, kind: Kind, type: int, name: str, values: TypedArray, /) -> None: ...
    def load_attribute(
        self, type: int, name: str, path: _Path, options: ReadOptions, /
    ) -> None: ...
    def save(self, path: _Path, index: str, /) -> None: ...
    def source(self, pool_bytes: int, /) -> Source: ...

class EventSender:
    @staticmethod
    def connect(
        address: str, key: bytes | None, key_file: _Path | None, mtu: int | None, rate: float | None
    ) -> EventSender: ...
    def send(self, action: str, /, **fields: Any) -> None: ...
    def flush(self) -> None: ...
    def stats(self) -> tuple[int, int, int]: ...

_Allocate: TypeAlias = Callable[[str, list[int]], int]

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
        traffic_class: int,
        service_level: int,
        relaxed_ordering: bool,
        queue_pairs: int,
        gpu_direct: bool | None,
        local_rank: int,
    ) -> RdmaFeatureClient: ...
    def gather(
        self, ids: _Ids, name: str, node_type: str, gpu: int, allocate: _Allocate | None
    ) -> GatheredRows: ...
    def with_own_pool(self, pool_bytes: int, /) -> RdmaFeatureClient: ...
    def check_exports_some(self, graph: Source, /) -> None: ...
    def path_to(self, gpu: int, /) -> tuple[str, bool, str]: ...
    def stats(self) -> tuple[int, int, int, int, int, str]: ...

ROWS_TO_GATHER: str

def with_rdma_features(
    graph: Source, features: RdmaFeatureClient, leave_rows: bool = False
) -> Source: ...

class FedStage:
    def __init__(self, dtype: str, length: int, gpu: int, gpu_direct: bool = False) -> None: ...
    def compact(
        self, slots: TypedArray, ids: _Ids, allocate: _Allocate | None = None
    ) -> tuple[GatheredRows, list[int]]: ...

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

class Transaction:
    def __init__(self, graph: Source, key: str, /) -> None: ...
    def has_schema(self) -> bool: ...
    def find_type(self, kind: Kind, name: Sequence[str], /) -> int: ...
    def find_owner(
        self, attribute: str, kind: Kind | None, name: Sequence[str]
    ) -> dict[str, Any]: ...
    def find_updated_type(
        self, attribute: str, kind: Kind | None, name: Sequence[str]
    ) -> dict[str, Any]: ...
    def add(self, operation: str, /, **fields: Any) -> None: ...
    def reserve_nodes(self, node_type: int, count: int, /) -> int: ...
    def commit(self) -> tuple[int, list[int]]: ...

def convert_numbers(values: TypedArray, dtype: str, /) -> TypedArray: ...
def pack_texts(rows: list[Any], nested: bool, /) -> tuple[Any, str]: ...
def unpack_texts(values: NDArray[Any], offsets: _Ids, nested: bool, /) -> list[Any]: ...
def automatic_dtype(attribute: str, /) -> str: ...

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
    def __init__(self, **fields: Any) -> None: ...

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
        keep_q8: bool = False,
        pool_bytes: int = ...,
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
def set_tables(options: ImportOptions, description: object, file: _Path | None, /) -> None: ...
def guess_tables(input: _Path, options: ImportOptions, /) -> bytes: ...
def write_shards(
    store: Store, path: _Path, shards: int, levels: Sequence[int], lines: Lines, /
) -> Path: ...
