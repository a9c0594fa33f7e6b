"""Carries a description of tables, from TOML or a dict, to the engine, which checks it."""

import functools
import numbers
import os
import pathlib
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from aethergraph import _arrays, _native
from aethergraph.errors import InvalidArgumentError, LimitError, NotFoundError
from aethergraph.graph import Path

# The keys and positions that lead to a value, such as ("edges", 0, "src").
_Route: TypeAlias = tuple[str | int, ...]

_MOST_CHARACTERS = 1 << 24  # Of a TOML file.
_MOST_LEVELS = 16  # A valid description has at most 6.
_TOO_DEEP = f"a description is nested at most {_MOST_LEVELS} levels deep"


def attach(options: _native.ImportOptions, input: Path | Mapping[str, Any], format: str) -> Path:
    """Gives `options` the tables that `input` describes, if it does. Returns the input's path."""
    if isinstance(input, Mapping):
        _native.set_tables(options, _Converter({}).setting((), input), None)
        return ""
    path = pathlib.Path(os.fsdecode(input))
    if format == "tables" or (format == "auto" and path.suffix.lower() == ".toml"):
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(_MOST_CHARACTERS + 1)
            if len(text) > _MOST_CHARACTERS:
                raise LimitError(f"{path}: a TOML file has at most {_MOST_CHARACTERS} characters")
            description = tomllib.loads(text)
        except FileNotFoundError as error:
            raise NotFoundError(f"{path}: there is no such file") from error
        except UnicodeDecodeError as error:
            raise InvalidArgumentError(f"{path} is not UTF-8, as TOML must be") from error
        except tomllib.TOMLDecodeError as error:
            raise InvalidArgumentError(f"{path} is not valid TOML: {error}") from error
        except RecursionError:
            raise LimitError(f"{path}: {_TOO_DEEP}") from None
        _native.set_tables(options, _Converter(_lines_of(text)).setting((), description), path)
    return input


def _lines_of(text: str) -> dict[_Route, int]:
    """The line where each key first appears, which tomllib does not tell.

    A heading, or a key with its value, is valid TOML alone, so each is parsed again by itself.
    A value of many lines may take many tries. If those take too long, no lines are returned.
    """
    lines: dict[_Route, int] = {}
    headings = Counter[_Route]()
    heading: _Route = ()
    pending: list[str] = []
    characters_left = len(text) + (1 << 20)
    for number, line in enumerate(text.split("\n"), 1):
        pending.append(line)
        try:
            # A value of several lines can end only at a bracket or at three quotes.
            if len(pending) > 1 and not any(end in line for end in ("]", "}", "'''", '"""')):
                continue
            characters_left -= len(candidate := "\n".join(pending))
            if characters_left < 0:
                return {}
            value: Any = tomllib.loads(candidate)
        except tomllib.TOMLDecodeError:
            continue
        is_heading = pending[0].lstrip().startswith("[")
        route = () if is_heading else heading
        while isinstance(value, dict) and len(value) == 1:
            ((key, value),) = value.items()
            route = (*route, key)
            lines.setdefault(route, number - len(pending) + 1)
            if is_heading and (isinstance(value, list) or route in headings):
                headings[route] += isinstance(value, list)
                route = (*route, headings[route] - 1)
                lines.setdefault(route, number)
        heading, pending = route if is_heading else heading, []
    return lines


class _Converter:
    """Makes (key, line, value). A map's value is a tuple of those, and a list's is a list."""

    def __init__(self, lines: Mapping[_Route, int]) -> None:
        self._lines = lines
        self._streams: dict[int, Callable[[], tuple[object, int]]] = {}

    def setting(self, route: _Route, value: object, line: int = 0) -> tuple[bytes, int, object]:
        if len(route) > _MOST_LEVELS:
            raise LimitError(_TOO_DEEP)
        key = route[-1] if route and isinstance(route[-1], str) else ""
        line = self._lines.get(route, line)
        return key.encode(errors="surrogateescape"), line, self._value(route, value, line)

    def _value(self, route: _Route, value: Any, line: int) -> object:
        if hasattr(value, "__arrow_c_stream__"):
            return self._streams.setdefault(id(value), functools.partial(_open_stream, value))
        match value:
            case Mapping():
                given = {str(key): child for key, child in value.items() if child is not None}
                return tuple(self.setting((*route, key), given[key], line) for key in given)
            case list() | tuple():
                return [self.setting((*route, i), child, line) for i, child in enumerate(value)]
            case str():
                return value.encode(errors="surrogateescape")
            case os.PathLike() | bytes():
                return os.fsencode(value)
            case bool():
                return value
            case numbers.Integral() if -(2**63) <= int(value) < 2**63:
                return int(value)
            case numbers.Real():
                return float(value)
        if route[-1] == "dtype":
            return _arrays.dtype_name(value).encode()
        place = f"line {line}, " * (line > 0) + ".".join(map(str, route))
        advice = "; a table needs __arrow_c_stream__" if "file" in route else ""
        raise InvalidArgumentError(f"{place} cannot be a {type(value).__name__}{advice}")


def _open_stream(table: Any) -> tuple[object, int]:
    """The capsule, and the rows for the progress bar, if counting them runs no query."""
    # pandas exports a range index only as metadata, and `set_index` makes one of consecutive ids.
    if type(index := getattr(table, "index", None)).__name__ == "RangeIndex":
        name = getattr(index, "name", None)
        if isinstance(name, str) and name not in table.columns:
            table = table.assign(**{name: index})
    is_frame = type(table).__name__ in ("DataFrame", "Table", "RecordBatch")
    return table.__arrow_c_stream__(), len(table) if is_frame and hasattr(table, "__len__") else 0
