"""Brings batches to a GPU while the last one is being trained on."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from torch.utils._pytree import tree_map

from aethergraph.errors import InvalidArgumentError


def parse_device(device: torch.device | str | int | None) -> torch.device | None:
    """None for the host."""
    if device is None or str(device) == "cpu":
        return None
    if not isinstance(device, int) and not str(device).startswith("cuda"):
        raise InvalidArgumentError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if not torch.cuda.is_available():
        raise InvalidArgumentError(f"device is {device!r}, but PyTorch sees no GPU")
    index = device if isinstance(device, int) else torch.device(device).index
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


class OnDevice(Iterator[Any]):
    """Keeps one batch ahead, which a thread pins and copies on a stream of its own."""

    def __init__(self, batches: Iterator[Any], device: torch.device) -> None:
        self._batches = batches
        self._device = device
        self._copier = ThreadPoolExecutor(1, "aethergraph-copy")
        self._ahead: Future[Any] | None = None

    def __next__(self) -> Any:
        due = self._ahead or self._start()
        if due is None:
            raise StopIteration
        self._ahead = self._start()
        batch, copied = due.result()
        user = torch.cuda.current_stream(self._device)
        user.wait_event(copied)

        def hand_over(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.device == self._device and tensor.layout == torch.strided:
                tensor.record_stream(user)
            return tensor.to(self._device)

        return map_tensors(batch, hand_over)

    def _start(self) -> Future[Any] | None:
        """None at the end. An error waits for its turn."""
        try:
            return self._copier.submit(_copy, next(self._batches), self._device)
        except StopIteration:
            return None
        except Exception as error:
            failed = Future[Any]()
            failed.set_exception(error)
            return failed


@functools.cache
def _copy_stream(device: torch.device) -> Any:
    """The same for every pass, because PyTorch keeps freed memory for each stream apart."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def _copy(batch: Any, device: torch.device) -> tuple[Any, Any]:
    def start(tensor: torch.Tensor) -> torch.Tensor:
        """The others are left for the user's thread, whose autograd state applies."""
        plain = tensor.is_cpu and tensor.layout == torch.strided and not tensor.requires_grad
        return tensor.contiguous().pin_memory().to(device, non_blocking=True) if plain else tensor

    stream = _copy_stream(device)
    with torch.cuda.device(device), torch.cuda.stream(stream):
        return map_tensors(batch, start), stream.record_event()


def map_tensors(batch: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """A transform may have made anything of the batch."""

    def visit(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return change(value)
        for store in getattr(value, "stores", ()):
            for name, held in list(store.items()):
                store[name] = map_tensors(held, change)
        return value

    return tree_map(visit, batch)
