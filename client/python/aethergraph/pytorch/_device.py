"""Pins batches, or brings them to a GPU, while the last one is being trained on."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.data._utils.pin_memory import pin_memory as pinned

from aethergraph import _native
from aethergraph._frame_writes import is_frame
from aethergraph.errors import InvalidArgumentError

# A smaller tensor is copied in less time than it takes to wait for the GPU.
_WORTH_PINNING = 1 << 20


def parse_device(device: torch.device | str | int | None) -> torch.device | None:
    """None for the host."""
    if device is None or str(device) == "cpu":
        return None
    if not isinstance(device, int) and not re.fullmatch(r"cuda(:\d{1,4})?", str(device)):
        raise InvalidArgumentError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if not torch.cuda.is_available():
        raise InvalidArgumentError(f"device is {device!r}, but PyTorch sees no GPU")
    index = device if isinstance(device, int) else torch.device(device).index
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


class Deferred(abc.ABC):
    """Stands in a batch for a tensor that is made on the device, as the rest is copied there."""

    @abc.abstractmethod
    def make(self) -> torch.Tensor: ...


class Transfer(Protocol):
    """Work on a batch, in two parts."""

    def start(self, batch: Any) -> Any:
        """Does the part that any thread may do."""

    def finish(self, started: Any) -> Any:
        """Does the rest on the user's thread, when the batch is due."""


class Pinning:
    """Puts a batch in pinned memory, as torch's `DataLoader` does."""

    def __init__(self) -> None:
        # A new thread would otherwise open the first GPU, which may be another rank's.
        in_use = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
        self._gpu = torch.cuda.current_device() if in_use else -1

    def start(self, batch: Any) -> Any:
        with torch.cuda.device(self._gpu):
            return pinned(batch)  # type: ignore[no-untyped-call]

    def finish(self, started: Any) -> Any:
        return started


class ToDevice:
    """Copies a batch on a stream of its own, and then applies `transform` to it on the device."""

    def __init__(self, device: torch.device, transform: Callable[[Any], Any] | None = None) -> None:
        self._device = device
        self._transform = transform
        self._stream = _copy_stream(device) if device.type == "cuda" else None

    def start(self, batch: Any) -> tuple[Any, Any]:
        with on_copy_stream(self._device):
            batch = map_tensors(batch, self._start_copy, _make_if_deferred)
        return batch, None if self._stream is None else self._stream.record_event()

    def finish(self, started: tuple[Any, Any]) -> Any:
        batch, copied = started
        if copied is not None:
            torch.cuda.current_stream(self._device).wait_event(copied)
        batch = map_tensors(batch, self._hand_over, self._move)
        if self._transform is None:
            return batch
        return map_tensors(self._transform(batch), self._move, self._move)

    def _start_copy(self, tensor: torch.Tensor) -> torch.Tensor:
        """The others are left for the user's thread, whose autograd state applies."""
        if not tensor.is_cpu or tensor.requires_grad or not _dense_parts(tensor):
            return tensor
        if tensor.layout == torch.strided:
            return upload(tensor, self._device)
        return tensor.clone().to(self._device)  # Its parts may lie in a pinned pool.

    def _hand_over(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_cuda and tensor.device == self._device:
            for part in _dense_parts(tensor):
                part.record_stream(torch.cuda.current_stream(self._device))
        return tensor.to(self._device)

    def _move(self, value: Any) -> Any:
        """As PyG's `Data.to`, this moves whatever knows how, such as a `SparseTensor`."""
        return value.to(self._device) if callable(getattr(value, "to", None)) else value


class Ahead(Iterator[Any]):
    """Has a thread start the transfer of the next batch while this one is in use.

    A batch that is made ahead is made before the optimizer's step on the last one. So none is if
    the data has `learned` tensors, or if the last batch had a tensor that needs gradients.
    """

    def __init__(self, batches: Iterator[Any], transfer: Transfer, learned: bool) -> None:
        self._batches = batches
        self._transfer = transfer
        self._learned = learned
        self._thread = ThreadPoolExecutor(1, "aethergraph-copy")
        self._ahead: Future[Any] | None = None
        self._last_had_gradients = False

    def __next__(self) -> Any:
        due, self._ahead = self._ahead or self._start(), None
        if due is None:
            raise StopIteration
        if not (self._learned or self._last_had_gradients):
            self._ahead = self._start()
        return self._transfer.finish(due.result())

    def _start(self) -> Future[Any] | None:
        """None at the end. An error waits for its turn."""
        try:
            batch = next(self._batches)
            self._last_had_gradients = needs_gradients(batch)
            return self._thread.submit(self._transfer.start, batch)
        except StopIteration:
            return None
        except Exception as error:
            failed = Future[Any]()
            failed.set_exception(error)
            return failed


_copy_streams: dict[torch.device, Any] = {}


def _copy_stream(device: torch.device) -> Any:
    """The same for every pass and thread.

    PyTorch keeps freed memory for each stream apart, and a cache relies on one order of its steps.
    """
    if device not in _copy_streams:
        _copy_streams.setdefault(device, torch.cuda.Stream(device))  # type: ignore[no-untyped-call]
    return _copy_streams[device]


def in_own_pool(tensor: torch.Tensor, uploader: _native.PoolUploader) -> torch.Tensor:
    """Marks a tensor whose pool `upload` may pin, for as long as `uploader` lives.

    Nothing else may copy that pool's tensors to a GPU. They would look pinned to torch, which would
    then copy them without waiting, while the pool reuses their memory. Even a copy that waits may
    fail, since a pool is pinned in pieces, and the driver does not copy across two of them.
    """
    vars(tensor)["_uploader"] = uploader
    return tensor


def upload(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copies a tensor of the host to the device, on the current stream.

    A large one that is `in_own_pool` goes straight from there. Any other is first copied to
    torch's pinned memory.
    """
    if device.type != "cuda":
        return tensor.to(device, copy=True)
    uploader = getattr(tensor, "_uploader", None)
    if uploader is not None and tensor.nbytes >= _WORTH_PINNING and tensor.is_contiguous():
        copy, stream = torch.empty_like(tensor, device=device), torch.cuda.current_stream(device)
        place = tensor.data_ptr(), tensor.nbytes, copy.data_ptr()
        if uploader.upload(device.index, *place, stream.cuda_stream):
            return copy
    # `pin_memory()` would not copy a tensor that lies in a pinned pool.
    staged = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
    return staged.copy_(tensor).to(device, non_blocking=True)


@dataclasses.dataclass(eq=False)
class NarrowIds(Deferred):
    """Ids that travel as 32 bits, and are widened on the device. They are copied only once."""

    ids: torch.Tensor
    device: torch.device
    _made: torch.Tensor | None = None

    def make(self) -> torch.Tensor:
        if self._made is None:
            self._made = upload(self.ids, self.device).long()
        return self._made


def _dense_parts(tensor: torch.Tensor) -> Sequence[torch.Tensor]:
    """The tensors that hold the memory of this one. There are none if it is of a rare kind.

    Such a one must move by its own `to`. PyG's `EdgeIndex` would otherwise become a plain tensor.
    """
    wraps_others = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if wraps_others or tensor.is_nested or tensor.is_quantized:
        return []
    match tensor.layout:
        case torch.strided:
            return [tensor]
        case torch.sparse_coo:
            return tensor._indices(), tensor._values()
        case torch.sparse_csr:
            return tensor.crow_indices(), tensor.col_indices(), tensor.values()
        case torch.sparse_csc:
            return tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    return []


@contextlib.contextmanager
def on_copy_stream(device: torch.device) -> Iterator[None]:
    """What is launched in the block is done before the next batch is handed over."""
    if device.type != "cuda":
        yield
        return
    with torch.cuda.device(device), torch.cuda.stream(_copy_stream(device)):
        yield


def _make_if_deferred(value: Any) -> Any:
    return value.make() if isinstance(value, Deferred) else value


def made_on(device: torch.device, values: Any) -> Any:
    """The same values, with each tensor of the host copied and each deferred one made."""
    return map_tensors(values, lambda tensor: upload(tensor, device), _make_if_deferred)


def needs_gradients(batch: Any) -> bool:
    return any(map(_needs_gradients, tree_leaves(batch)))


def _needs_gradients(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.requires_grad
    if is_frame(value):
        from aethergraph._tensor_frames import tensors_in

        return needs_gradients(tensors_in(value))
    return any(needs_gradients(list(store.values())) for store in getattr(value, "stores", ()))


def map_tensors(
    batch: Any,
    change: Callable[[torch.Tensor], torch.Tensor],
    change_other: Callable[[Any], Any] = lambda same: same,
) -> Any:
    """A transform may have made anything of the batch. `change_other` gets what is no tensor."""

    def visit(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return change(value)
        if is_frame(value):
            from aethergraph._tensor_frames import map_frame

            return map_frame(value, change)
        if not hasattr(value, "stores"):
            return change_other(value)
        for store in value.stores:
            for name, held in list(store.items()):
                store[name] = map_tensors(held, change, change_other)
        return value

    return tree_map(visit, batch)
