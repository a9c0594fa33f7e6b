"""The native module's enums, by the names that users type."""

import enum
import functools
import re
from typing import Literal, TypeAlias, TypeVar, cast

from aethergraph import _native
from aethergraph.errors import InvalidArgumentError

DirectionName: TypeAlias = Literal["in", "out"]
_Enum = TypeVar("_Enum", bound=enum.Enum)


@functools.cache
def protocol_enum(name: str) -> type[enum.Enum]:
    """An enum of graph.proto, such as "Subgraph", without the prefix of its values."""
    prefix = re.sub(r"\B(?=[A-Z])", "_", name).upper() + "_"
    values = {key.removeprefix(prefix): number for key, number in _native.enum_values(name).items()}
    return cast(type[enum.Enum], enum.Enum(name, values))


def choices(kind: type[enum.Enum]) -> list[str]:
    return [member.name.lower() for member in kind]


def parse_choice(kind: type[_Enum], value: object, name: str) -> _Enum:
    """From its name in lower case, or from PyG's enum that has that as its value."""
    text = getattr(value, "value", value)
    if isinstance(text, str) and text.islower() and text.upper() in (members := kind.__members__):
        return members[text.upper()]
    raise InvalidArgumentError(f"{name} must be one of {choices(kind)}, not {value!r}")
