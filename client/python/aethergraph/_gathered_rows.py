"""The result of a gather by RDMA, and the device that it is on."""

from __future__ import annotations

import ctypes
import functools
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aethergraph import _arrays, _native
from aethergraph.errors import InvalidArgumentError

# Stands in the place of a GPU's number for the host's memory.
HOST = -1
_DLPACK_CPU, _DLPACK_CUDA = 1, 2
_NO_STREAM, _DEFAULT_STREAM = -1, 1


class Rows:
    """The result of a gather. `torch.from_dlpack` takes it with no copy, on the host or a GPU.

    On the host, so does `np.asarray`, except that it widens bfloat16 to float32.
    """

    def __init__(self, native: _native.GatheredRows) -> None:
        self._native = native
        self.shape = tuple(native.shape)
        self.dtype = native.dtype
        self.device = "cpu" if native.gpu == HOST else f"cuda:{native.gpu}"

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"Rows(shape={self.shape}, dtype={self.dtype}, device={self.device})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        values = _arrays.to_numpy(self._native.on_host())
        return np.array(values, dtype) if copy else np.asarray(values, dtype)

    def record_stream(self, stream: Any) -> None:
        """Keeps the memory from reuse until `stream` has done the work that it has on release.

        `stream` is a `torch.cuda.Stream`, or the handle of a CUDA stream. This takes the place of
        `Tensor.record_stream`, which does nothing for a tensor from `torch.from_dlpack`.
        """
        handle = _arrays.count(getattr(stream, "cuda_stream", stream), "stream")
        self._native.use_on(handle or _DEFAULT_STREAM)

    def __dlpack_device__(self) -> tuple[int, int]:
        gpu = self._native.gpu
        return (_DLPACK_CPU, 0) if gpu == HOST else (_DLPACK_CUDA, gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The rows are complete, so `stream` need not wait; their memory is kept for its work."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("rows are only shared where they are: copy the result instead")
        if stream != _NO_STREAM:
            self.record_stream(stream or _DEFAULT_STREAM)
        return self._native.capsule(max_version is not None and max_version[0] >= 1)


def gpu_of(device: object) -> int:
    """Its number, or HOST. As in torch, "cuda" is the current one."""
    if str(device) == "cpu":
        return HOST
    if not (match := re.fullmatch(r"cuda(?::(\d{1,4}))?", str(device))):
        raise InvalidArgumentError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    _load_nvrtc_of_pip()
    if match[1] is not None:
        return int(match[1])
    torch = sys.modules.get("torch")
    return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else 0


@functools.cache
def _load_nvrtc_of_pip() -> None:
    """PyTorch's wheels bring it along, to where the system's loader does not look."""
    for directory in sys.path:
        for library in Path(directory).glob("nvidia/*/lib/libnvrtc*.so.*"):
            if ".alt." not in library.name:
                ctypes.CDLL(str(library))
