"""Takes a `TensorFrame` apart into the rows of attributes, and puts it together from them.

It imports torch and PyTorch Frame, so `aethergraph` imports it only when it meets a frame.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch

from aethergraph._frame_layout import Layout, Part
from aethergraph.errors import CorruptDataError, InvalidArgumentError, StateError
from aethergraph.ragged import Ragged

try:
    from torch_frame import TensorFrame, stype
    from torch_frame.data import MultiEmbeddingTensor, MultiNestedTensor
except ImportError as error:
    raise ImportError(
        "the graph has TensorFrames, which need `pip install pytorch-frame`; a loader whose attrs "
        "leave them out does not"
    ) from error


def _features(frame: TensorFrame) -> Iterator[tuple[str | None, str | None, Any]]:
    """Each dense, embedding or nested tensor, after its stype and its key in a dict."""
    for kind, feature in frame.feat_dict.items():
        for key, one in feature.items() if isinstance(feature, dict) else [(None, feature)]:
            yield kind.value, key, one
    if frame.y is not None:
        yield None, None, frame.y


def tensors_in(frame: TensorFrame) -> list[torch.Tensor]:
    return [
        tensor
        for _, _, one in _features(frame)
        for tensor in ([one] if isinstance(one, torch.Tensor) else [one.values, one.offset])
    ]


def map_frame(frame: TensorFrame, change: Any) -> TensorFrame:
    """A frame of the changed tensors. Unlike `TensorFrame.to`, it leaves the given one alone."""

    def visit(feature: Any) -> Any:
        if isinstance(feature, dict):
            return {key: visit(one) for key, one in feature.items()}
        return change(feature) if isinstance(feature, torch.Tensor) else feature._apply(change)

    return frame._apply(visit)


def split(name: str, frame: TensorFrame) -> tuple[Layout, dict[str, Any]]:
    """The frame's layout, and the rows of its parts by the names of their attributes."""
    try:
        frame.validate()
    except (ValueError, RuntimeError) as error:
        raise InvalidArgumentError(f"frame {name!r}: {error}") from None
    columns = {kind.value: list(names) for kind, names in frame.col_names_dict.items()}
    if not has_plain_names(frame):
        raise InvalidArgumentError(f"frame {name!r}: a column's name must be text or an integer")
    layout, rows = Layout(columns, []), dict[str, Any]()
    for kind, key, feature in _features(frame):
        if isinstance(feature, MultiEmbeddingTensor):
            offset = feature.offset.tolist()
            part = Part(kind, key, "embedding", feature.num_cols, offset)
            rows[part.attribute(name)] = feature.values.reshape(len(feature), offset[-1])
        elif isinstance(feature, MultiNestedTensor):
            part = Part(kind, key, "nested", feature.num_cols)
            values, cells = feature.values.detach().cpu(), feature.offset.cpu()
            rows[part.attribute(name)] = Ragged(values, cells[:: part.num_cols].contiguous())
            if lengths := part.lengths(name):
                rows[lengths] = cells.diff().view(-1, part.num_cols).int()
        else:
            part = Part(kind, key, "dense", len(columns[kind]) if kind else 0)
            rows[part.attribute(name)] = feature
        layout.parts.append(part)
    return layout, rows


def has_plain_names(frame: TensorFrame) -> bool:
    """Whether JSON gives the names of the columns back as they are."""
    names = [name for some in frame.col_names_dict.values() for name in some]
    return all(isinstance(name, str | int) for name in names)


class Joiner:
    """Makes frames of one layout. It skips the constructors, whose checks cost more than the rest.

    As in PyG's batches, the frames share their lists of names and the offsets of their embeddings.
    """

    def __init__(self, name: str, layout: Layout) -> None:
        self.attributes = layout.attributes(name)
        self._name = name
        try:
            self._names = {stype(kind): names for kind, names in layout.columns.items()}
            self._parts = [
                (part, part.stype and stype(part.stype), part.attribute(name), part.lengths(name))
                for part in layout.parts
            ]
        except ValueError as error:
            raise CorruptDataError(f"frame {name!r}: {error}") from None
        self._places = {
            column: (kind, position)
            for kind, names in self._names.items()
            for position, column in enumerate(names)
        }
        # A tensor that was made in inference mode could not be used in training.
        with torch.inference_mode(False):
            self._offsets = {
                part.attribute(name): torch.tensor(part.offset, device="cpu")
                for part in layout.parts
                if part.form == "embedding"
            }

    def take(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Removes the frame's parts from a type's attributes, and returns them."""
        try:
            return {name: attributes.pop(name) for name in self.attributes}
        except KeyError as missing:
            raise StateError(
                f"the frame {self._name!r} lacks its attribute {missing}: that was dropped, or the "
                "frame has gained it since the loader was made"
            ) from None

    def join(self, rows: Mapping[str, Any], count: int) -> TensorFrame:
        """`rows` has a tensor or a `Ragged` of tensors for each part, all on one device."""
        features: dict[Any, Any] = {}
        for part, kind, attribute, lengths in self._parts:
            feature = rows[attribute]
            if part.form == "nested":
                feature = _nested(feature, rows[lengths] if lengths else None, count, part)
            elif kind is not None:
                self._check_width(attribute, feature, part)
            if part.form == "embedding":
                offset = self._offsets[attribute]
                if not feature.is_cpu:  # Even a `to` that does nothing takes 50 µs on a cold cache.
                    offset = offset.to(feature.device)
                feature = _multi(MultiEmbeddingTensor, count, part, feature, offset)
            if part.key is None:
                features[kind] = feature
            else:
                features.setdefault(kind, {})[part.key] = feature
        frame: TensorFrame = object.__new__(TensorFrame)
        vars(frame).update(
            y=features.pop(None, None),
            feat_dict=features,
            col_names_dict=dict(self._names),
            _num_rows=None if features else count,
            _col_to_stype_idx=self._places,
        )
        return frame

    def _check_width(self, attribute: str, rows: Any, part: Part) -> None:
        width = part.offset[-1] if part.offset else part.num_cols
        if not isinstance(rows, torch.Tensor) or rows.shape[1:2] != (width,):
            raise StateError(
                f"the attribute {attribute!r} no longer has the {width} columns of its frame: to "
                f"change them, replace all of {self._name!r}"
            )


def _nested(lists: Ragged, lengths: torch.Tensor | None, count: int, part: Part) -> Any:
    offset = lists.offsets
    if lengths is not None:
        offset = lists.offsets.new_zeros(lengths.numel() + 1)
        torch.cumsum(lengths.view(-1), 0, out=offset[1:])
        if offset.is_cpu and int(offset[-1]) != len(lists.values):
            raise StateError(
                f"the lengths of a frame's {part.stype} cells do not fit their values: write its "
                "rows as a TensorFrame, not one attribute at a time"
            )
    return _multi(MultiNestedTensor, count, part, lists.values, offset)


def _multi(kind: type, count: int, part: Part, values: Any, offset: Any) -> Any:
    tensor: Any = object.__new__(kind)
    vars(tensor).update(num_rows=count, num_cols=part.num_cols, values=values, offset=offset)
    return tensor
