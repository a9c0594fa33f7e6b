"""Checks users' arrays, tensors and lists, and converts them to and from the native module's."""

from __future__ import annotations

import functools
import operator
import secrets
import sys
import typing
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aethergraph import _native
from aethergraph.errors import ArgumentTypeError, InvalidArgumentError, OutOfRangeError

if TYPE_CHECKING:
    from aethergraph._native import TypedArray

# A NumPy array, a torch tensor or a sequence.
ArrayLike: TypeAlias = Any
Ids: TypeAlias = NDArray[np.int64]

_INT64 = np.iinfo(np.int64)


def typed(values: ArrayLike) -> TypedArray:
    """A dense array in host memory, and the name of its element type."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        if values.dtype == torch.bfloat16:
            return values.contiguous().view(torch.uint16).numpy(), "bfloat16"
    try:
        array = np.asarray(values)
    except InvalidArgumentError:
        raise
    except ValueError as error:
        raise InvalidArgumentError(f"expected an array with rows of one size: {error}") from None
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise InvalidArgumentError(f"expected an array of numbers or bools, not of {array.dtype}")
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    return array, _name_of(array.dtype)


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """`dtype.name`, cached because NumPy takes as long to compute it as a small query takes."""
    return dtype.name


def to_numpy(array: TypedArray) -> NDArray[Any]:
    """The array as NumPy can hold it: bfloat16 and q8 are widened to float32."""
    values, dtype = cast(array, "float32") if array[1] == "q8" else array
    if isinstance(values, tuple):
        raise InvalidArgumentError(f"expected an attribute with rows of one size, not {dtype}")
    return (values.astype(np.uint32) << 16).view(np.float32) if dtype == "bfloat16" else values


def dtype_name(dtype: object) -> str:
    """NumPy's name for a type given as such as "f32", `np.float32` or `torch.float32`.

    `str` is "text", and a list such as `list[int]` or "list[f32]" is named by its items.
    """
    if typing.get_origin(dtype) is list:
        return f"list[{dtype_name(typing.get_args(dtype)[0])}]"
    if isinstance(dtype, str) and dtype.startswith("list[") and dtype.endswith("]"):
        return f"list[{dtype_name(dtype[5:-1])}]"
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    short = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
    return (short | {"float": "float64", "int": "int64", "str": "text"}).get(name, name)


def cast(array: TypedArray, dtype: str) -> TypedArray:
    """Converts the numbers by the engine's rules, as every write does."""
    return array if array[1] == dtype else _native.convert_numbers(array, dtype)


def stored_as(array: TypedArray, store: object) -> TypedArray:
    """The array in the type that a `store=` argument names, if it names one."""
    return array if store is None else cast(array, dtype_name(store))


def weights(values: ArrayLike) -> NDArray[np.float32]:
    array = cast(typed(values), "float32")[0]
    if (bad := np.flatnonzero(~(np.isfinite(array) & (array >= 0)))).size:
        raise InvalidArgumentError(
            f"edge {bad[0]} has the weight {array.flat[bad[0]]}, which is not a finite number of 0 "
            "or more"
        )
    return array


def integers(values: ArrayLike, name: str) -> NDArray[np.int64]:
    """A flat int64 array. Nothing is rounded or wrapped on the way."""
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step, dtype=np.int64)
    if isinstance(values, list | tuple) and values and isinstance(values[0], int):
        try:
            extremes = min(values), max(values)
        except TypeError as error:
            raise ArgumentTypeError(f"{name} must be integers: {error}") from None
        for extreme in extremes:
            if isinstance(extreme, int):
                integer(extreme, name)
    try:
        array = to_numpy(typed(values))
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{name}: {error}") from None
    if array.ndim > 1:
        raise InvalidArgumentError(f"{name} must have one dimension, not shape {array.shape}")
    if array.size and array.dtype.kind not in "iu":
        raise InvalidArgumentError(f"{name} must be integers, not {array.dtype}")
    if array.size and array.dtype == np.uint64:
        integer(array.max(), name)
    return array.astype(np.int64, copy=False).reshape(-1)


def ids(values: ArrayLike, name: str) -> TypedArray:
    return integers(values, name), "int64"


def node_ids(values: ArrayLike, name: str) -> TypedArray:
    """As `integers`, but a large uint32 array is not widened."""
    if isinstance(values, np.ndarray) and values.dtype == np.uint32 and values.ndim == 1:
        return typed(values)
    return typed(integers(values, name))


def integer(value: SupportsIndex, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{name} must be an integer, not {value!r:.80}") from None
    if not _INT64.min <= number <= _INT64.max:
        raise OutOfRangeError(f"{name}: {number} is out of range")
    return number


def count(value: SupportsIndex, name: str, least: int = 0) -> int:
    number = integer(value, name)
    if number < least:
        raise InvalidArgumentError(f"{name} must be at least {least}, not {number}")
    return number


def random_seed(seed: int | None) -> int:
    """The 64 bits of a user's seed, or random ones if there is none."""
    return secrets.randbits(64) if seed is None else int(seed) % (1 << 64)
