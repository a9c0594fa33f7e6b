"""Daemons and sampling on a Ray cluster. It needs Ray, and for datasets torch and PyG too."""

import importlib
from typing import TYPE_CHECKING, Any

from aethergraph.ray._serve import serve

__all__ = ["collate_to_pyg", "create_sampling_dataset", "serve"]

if TYPE_CHECKING:
    from aethergraph.ray._dataset import create_sampling_dataset
    from aethergraph.ray._rows import collate_to_pyg
else:
    # These import torch, which would add seconds to each restart of a daemon's actor.
    _ON_FIRST_USE = {"collate_to_pyg": "._rows", "create_sampling_dataset": "._dataset"}

    def __getattr__(name: str) -> Any:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_ON_FIRST_USE[name], __name__), name)

    def __dir__() -> list[str]:
        return [*globals(), *_ON_FIRST_USE]
