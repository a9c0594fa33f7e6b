"""Has a loader's node features come by RDMA straight to its GPU, past the host's memory."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch

from aethergraph import _native
from aethergraph.errors import StateError
from aethergraph.pytorch._device import Deferred
from aethergraph.rdma import RdmaFeatureClient


def has_gpu_direct(client: RdmaFeatureClient | None, device: torch.device | None) -> bool:
    """Whether the client's card writes straight to that GPU."""
    try:
        return client is not None and device is not None and client.path(device).gpu_direct
    except StateError:  # Without NVRTC, for example, rows can still come by way of the host.
        return False


def defer_gathers(
    client: RdmaFeatureClient, device: torch.device, node_type: str, own: dict[str, Any]
) -> dict[str, Deferred]:
    """Takes the rows that the native source has left out of one type's `own` fields.

    Returns the attributes, which are gathered as the rest of the batch is copied.
    """
    prefix = _native.ROWS_TO_GATHER
    names = [key.removeprefix(prefix) for key in own if key.startswith(prefix)]
    return {
        name: _Gather(client, own.pop(prefix + name), name, node_type, device) for name in names
    }


@dataclasses.dataclass(frozen=True, eq=False)
class _Gather(Deferred):
    client: RdmaFeatureClient
    ids: torch.Tensor
    name: str
    node_type: str
    device: torch.device

    def make(self) -> torch.Tensor:
        return self.client.gather_tensor(self.ids, self.name, self.node_type, self.device)
