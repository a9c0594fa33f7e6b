"""The `negatives` argument of link loaders: a pool to draw from, or the negatives themselves."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch_geometric.sampler import NegativeSampling

from aethergraph import _arrays
from aethergraph.errors import ArgumentTypeError, InvalidArgumentError, OutOfRangeError
from aethergraph.external import External
from aethergraph.pytorch._schedule import Plan
from aethergraph.view import GraphView

POOLS = ("any", "appeared", "historical")


def is_fixed(negatives: Any) -> bool:
    return negatives is not None and not isinstance(negatives, str)


def layout_for(negatives: Any, neg_sampling: Any) -> NegativeSampling | None:
    """`neg_sampling` as PyG's class. With `negatives`, it is one triplet a link by default."""
    try:
        layout = NegativeSampling.cast(neg_sampling)
    except (TypeError, ValueError) as error:
        kind = ArgumentTypeError if isinstance(error, TypeError) else InvalidArgumentError
        raise kind(f"neg_sampling: {error}") from None
    if negatives is None:
        return layout
    if isinstance(negatives, str) and negatives not in POOLS:
        raise InvalidArgumentError(
            f"negatives must be an array of ids or one of {list(POOLS)}, not {negatives!r}"
        )
    layout = layout or NegativeSampling("triplet")
    weighted = layout.src_weight is not None or layout.dst_weight is not None
    if weighted and (is_fixed(negatives) or negatives == "historical"):
        raise InvalidArgumentError("fixed and historical negatives take no weights")
    return layout


def fixed_ids(graph: GraphView, node_type: str, negatives: Any, links: int) -> torch.Tensor:
    """The negatives' own ids, with a row for each link. An `External` lists the rows in turn."""
    if isinstance(negatives, External):
        ids = graph._own(negatives, node_type)
        divides = 0 < links < len(ids) and len(ids) % links == 0
        negatives = ids.reshape(links, -1) if divides else ids
    try:
        array = _arrays.typed(negatives)[0]
    except ValueError as error:
        raise InvalidArgumentError(
            f"negatives must have the same number of ids for each link: {error}"
        ) from None
    if array.ndim not in (1, 2) or len(array) != links or 0 in array.shape[1:]:
        raise InvalidArgumentError(
            f"negatives has the shape {array.shape}, but must have a row of ids for each of the "
            f"{links} links"
        )
    return torch.tensor(_arrays.integers(array.ravel(), "negatives"), device="cpu").view(
        array.shape
    )


def plan_of_pairs(plan: Plan, links: int, pairs_per_link: int) -> Plan:
    """The engine takes each link as a run of pairs: the link itself, then its fixed negatives."""
    if (bad := plan.order[(plan.order < 0) | (plan.order >= links)]).size:
        raise OutOfRangeError(f"input {bad[0]} is out of range: there are {links}")
    order = (plan.order[:, None] * pairs_per_link + np.arange(pairs_per_link)).ravel()
    return Plan(order, plan.ends * pairs_per_link, plan.first_index)
