"""Checks and settles the keyword arguments that the loaders share."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, SupportsFloat, SupportsInt

import torch
from torch.utils.data import DataLoader
from torch_geometric.sampler import BaseSampler

from aethergraph.errors import ArgumentTypeError, InvalidArgumentError
from aethergraph.rdma import RdmaFeatureClient

# These only tune PyG's own sorting and worker processes, or PyG itself drops them.
_WITHOUT_EFFECT = {
    "collate_fn",
    "dataset",
    "filter_per_worker",
    "in_order",
    "is_sorted",
    "multiprocessing_context",
    "persistent_workers",
}


def _can_iterate(value: object) -> bool:
    return isinstance(value, Iterable) or hasattr(value, "__getitem__")


def _can_sample(value: object) -> bool:
    return hasattr(value, "sample_from_nodes") or hasattr(value, "sample_from_edges")


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _are_names(value: object) -> bool:
    return isinstance(value, Iterable) and all(isinstance(name, str) for name in value)


# For each argument that may also be None: what it must be, and a test of that.
_KINDS: dict[str, tuple[str, Callable[[object], bool]]] = {
    "attrs": ("a list of names", _are_names),
    "batch_sampler": ("iterable", _can_iterate),
    "custom_cls": ("callable", callable),
    "edge_label_index": ("links, an edge type or both", _can_iterate),
    "filename": ("a path", _is_path),
    "generator": ("a torch.Generator", lambda value: isinstance(value, torch.Generator)),
    "neg_sampling_ratio": ("a number", lambda value: isinstance(value, SupportsFloat)),
    "neighbor_sampler": ("one of PyG's samplers", _can_sample),
    "sampler": ("iterable", _can_iterate),
    "save_dir": ("a path", _is_path),
    "seed": ("an integer", lambda value: isinstance(value, SupportsInt)),
    "transform": ("callable", callable),
    "transform_sampler_output": ("callable", callable),
}


def check_kinds(**arguments: object) -> None:
    """Refuses an argument that is the wrong kind of object, before some library trips over it."""
    for name, value in arguments.items():
        wanted, fits = _KINDS[name]
        if value is not None and not fits(value):
            raise ArgumentTypeError(f"{name} must be {wanted}, not {value!r:.80}")


def refuse_unknown(loader: object, arguments: dict[str, Any]) -> None:
    parameters = inspect.signature(DataLoader.__init__).parameters
    for name in arguments.keys() - _WITHOUT_EFFECT:
        if name not in parameters:
            raise ArgumentTypeError(f"{type(loader).__name__} got an unexpected argument {name!r}")
        if arguments[name] != parameters[name].default:
            raise NotImplementedError(
                f"{type(loader).__name__} has no worker processes, so it cannot honour {name}"
            )


def options_for_rebuilding(loader: object, given: dict[str, Any]) -> dict[str, Any]:
    """Returns a loader's further keyword arguments, and keeps those that only we know.

    Lightning rebuilds a loader from the attributes that are named like parameters of its class or
    of `DataLoader`. Ours travel as the attribute `options`, which is named like `**options`.
    """
    given = given.pop("options", {}) | given
    torchs = inspect.signature(DataLoader.__init__).parameters
    vars(loader)["options"] = {name: value for name, value in given.items() if name not in torchs}
    return given


def refuse_to_lose_visits(method: str, transform_sampler_output: object) -> None:
    if method == "pinsage" and transform_sampler_output is not None:
        raise InvalidArgumentError(
            "a sampler's output has no visits, so method='pinsage' takes no "
            "transform_sampler_output: use transform"
        )


def open_features(
    source: str | RdmaFeatureClient | None, sampler: BaseSampler | None
) -> RdmaFeatureClient | None:
    if source is not None and sampler is not None:
        raise InvalidArgumentError("feature_source has no effect on a custom neighbor_sampler")
    if source is None or isinstance(source, RdmaFeatureClient):
        return source and source._twin()
    if not str(source).startswith("rdma://"):
        raise InvalidArgumentError(f"feature_source must be rdma://HOST:PORT, not {source!r}")
    return RdmaFeatureClient(source)


def can_pin() -> bool:
    if not torch.cuda.is_available():
        warnings.warn(
            "pin_memory is set but there is no GPU, so memory is not pinned", stacklevel=4
        )
    return torch.cuda.is_available()
