"""The native module's enums, by the names that users type."""

import enum
from typing import Literal

from aethergraph.errors import InvalidArgumentError

type DirectionName = Literal["in", "out"]


def choices(kind: type[enum.Enum]) -> list[str]:
    return [member.name.lower() for member in kind]


def parse_choice[E: enum.Enum](kind: type[E], value: object, name: str) -> E:
    """From its name in lower case, or from PyG's enum that has that as its value."""
    text = getattr(value, "value", value)
    if not isinstance(text, str) or text not in choices(kind):
        raise InvalidArgumentError(f"{name} must be one of {choices(kind)}, not {value!r}")
    return kind[text.upper()]
