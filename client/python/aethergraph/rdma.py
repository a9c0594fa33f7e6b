"""Reads node attributes straight from a daemon's memory."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

from aethergraph import _arrays, _native
from aethergraph._arrays import ArrayLike
from aethergraph._credentials import Credentials, Security
from aethergraph._gathered_rows import HOST, Rows, gpu_of
from aethergraph._sizes import pool_bytes
from aethergraph.errors import InvalidArgumentError, StateError
from aethergraph.external import External
from aethergraph.view import GraphView

if TYPE_CHECKING:
    import torch


class RdmaStats(NamedTuple):
    """Totals so far.

    Attributes:
        retried_rows: Reads that found a row torn, and were made again.
        fallback_rows: Rows that were fetched by gRPC.
        refreshes: How often the daemon was asked where its rows are.
        staging: Where the slots of the newest gather landed.
    """

    rows: int
    retried_rows: int
    fallback_rows: int
    refreshes: int
    connections: int
    staging: str


class RdmaPath(NamedTuple):
    """How rows reach the host or a GPU.

    Attributes:
        card: The RDMA device, such as "mlx5_0".
        gpu_direct: Whether the card writes straight to the GPU's memory.
        reason: The error by which a better path was given up, or "".
    """

    card: str
    gpu_direct: bool
    reason: str


class _Tuning(NamedTuple):
    """The settings that a client pickled by an earlier release lacks."""

    traffic_class: int = 0
    service_level: int = 0
    relaxed_ordering: bool = True
    queue_pairs: int = 4
    gpu_direct: bool | None = None


class RdmaFeatureClient:
    """Gathers from a daemon that runs with `--rdma`. It is thread-safe, and can be pickled.

    Each row is whole, and the newest at some moment of the gather. Rows are not of one epoch.

    Args:
        address: The daemon's HOST:PORT for gRPC, with or without "rdma://". For shards, a list of
            all their addresses, or those joined by commas.
        rdma_device, port, gid_index, mtu: This host's card and its settings; by default, found.
        timeout: The seconds that a gather may take.
        retries: How often a torn row is read again, before it is fetched by gRPC.
        traffic_class, service_level: For the packets of this client. The daemon's flags set those
            of the packets that carry the rows.
        relaxed_ordering: Whether the card may reorder its writes over PCIe.
        queue_pairs: The most queue pairs that one gather uses.
        gpu_direct: Whether the card should write straight to a GPU. By default it does if both are
            below one PCIe switch.
        security: As for `connect`.
    """

    def __init__(
        self,
        address: str | Sequence[str],
        *,
        rdma_device: str = "auto",
        port: int | None = None,
        gid_index: int | None = None,
        mtu: int | None = None,
        timeout: float = 60.0,
        retries: int = 3,
        traffic_class: int = 0,
        service_level: int = 0,
        relaxed_ordering: bool = True,
        queue_pairs: int = 4,
        gpu_direct: bool | None = None,
        **security: Unpack[Security],
    ) -> None:
        addresses = address.split(",") if isinstance(address, str) else address
        self.address = ",".join(one.removeprefix("rdma://").rstrip("/") for one in addresses)
        self._credentials = Credentials.of(**security)
        self._settings = (
            rdma_device,
            port,
            gid_index,
            mtu,
            timeout,
            _arrays.count(retries, "retries"),
        )
        if not isinstance(gpu_direct, bool | None):
            raise InvalidArgumentError(
                f"gpu_direct must be True, False or None, not {gpu_direct!r}"
            )
        self._tuning = _Tuning(
            _c_int(traffic_class, "traffic_class"),
            _c_int(service_level, "service_level"),
            bool(relaxed_ordering),
            _arrays.count(queue_pairs, "queue_pairs"),
            gpu_direct,
        )
        self._connect()

    def gather(
        self, ids: ArrayLike, name: str = "x", node_type: str | None = None, device: object = "cpu"
    ) -> Rows:
        """The rows of a node attribute, in the stored type. `device` may be such as "cuda:1".

        `External` ids are first looked up by gRPC, which costs a round trip. Rows of q8 come as
        float32, and on a GPU only from `gather_tensor`.
        """
        rows = Rows(self._gather(ids, name, node_type, gpu_of(device)))
        if rows.dtype == "q8":
            raise InvalidArgumentError(f"{name!r} is q8, which torch must widen: use gather_tensor")
        return rows

    def gather_tensor(
        self, ids: ArrayLike, name: str = "x", node_type: str | None = None, device: object = "cpu"
    ) -> torch.Tensor:
        """As `gather`, but on a GPU the rows go straight into memory of torch's own allocator.

        So `record_stream`, torch's statistics of memory and its limits all apply to them.
        """
        import torch

        if (gpu := gpu_of(device)) == HOST:
            return torch.from_dlpack(self.gather(ids, name, node_type))  # type: ignore[attr-defined]
        from aethergraph._tensor_allocator import TensorAllocator

        allocator = TensorAllocator(torch.device("cuda", gpu))
        self._gather(ids, name, node_type, gpu, allocator)
        return allocator.hand_over()

    def path(self, device: object = "cpu") -> RdmaPath:
        """How the next gather's rows will reach `device`."""
        return RdmaPath(*self._client.path_to(gpu_of(device)))

    @property
    def stats(self) -> RdmaStats:
        return RdmaStats(*self._client.stats())

    def close(self) -> None:
        """Closes this client. Gathered rows stay valid, and loaders that use it keep working."""
        self._open: _native.RdmaFeatureClient | None = None
        self._graph: GraphView | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.address, self._settings, self._credentials, *self._tuning

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.address, self._settings, self._credentials, *tuning = state
        self._tuning = _Tuning(*tuning)
        self._connect()

    def _twin(self) -> Self:
        """The same client, which stays open when this one is closed."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _open=self._client)
        return twin

    def _gather(
        self,
        ids: ArrayLike,
        name: str,
        node_type: str | None,
        gpu: int,
        allocate: Callable[[str, list[int]], int] | None = None,
    ) -> _native.GatheredRows:
        client = self._client
        if isinstance(ids, External):
            ids = self._look_up(ids, name, node_type)
        rows = client.gather(_arrays.integers(ids, "ids"), name, node_type or "", gpu, allocate)
        self._log_a_new_path(client, gpu)
        return rows

    def _log_a_new_path(self, client: _native.RdmaFeatureClient, gpu: int) -> None:
        card, _, reason = path = client.path_to(gpu)
        if path == self._logged.get(gpu):
            return
        self._logged[gpu] = path
        logging.getLogger(__name__).log(
            logging.WARNING if reason else logging.INFO,
            "rows for %s come by %s, and land in %s%s",
            "the host" if gpu == HOST else f"GPU {gpu}",
            card,
            RdmaStats(*client.stats()).staging,
            reason and f", because a better path failed: {reason}",
        )

    def _look_up(self, ids: External, name: str, node_type: str | None) -> ArrayLike:
        """The own ids, by a connection that the first call opens."""
        if (graph := self._graph) is None:
            *_, timeout, _ = self._settings
            source = _native.RemoteSource.connect(
                self.address.split(","),
                "tcp",
                timeout,
                pool_bytes(),
                self._credentials.to_native(),
                _native.SeenEpoch(0),
            )
            graph = self._graph = GraphView(source)
        if not node_type:
            owner = graph.schema.owner(name, None, None).name
            node_type = owner if isinstance(owner, str) else None
        return graph._own(ids, node_type)

    def _connect(self) -> None:
        self._logged: dict[int, tuple[str, bool, str]] = {}
        self._graph = None
        self._open = _native.RdmaFeatureClient.connect(
            self.address,
            *self._settings,
            pool_bytes(),
            self._credentials.to_native(),
            *self._tuning,
            _local_rank(),
        )

    @property
    def _client(self) -> _native.RdmaFeatureClient:
        if self._open is None:
            raise StateError("this client has been closed")
        return self._open


def _c_int(value: int, name: str) -> int:
    """A count that fits a C int. The native code checks its exact range."""
    if (count := _arrays.count(value, name)) >= 2**31:
        raise InvalidArgumentError(f"{name} is too large: {value}")
    return count


def _local_rank() -> int:
    """The number of this trainer on its host, which torchrun and Ray Train set."""
    rank = os.environ.get("LOCAL_RANK", "")
    return int(rank) if rank.isdecimal() else 0
