"""A client's token and TLS settings. docs/security.md describes them."""

import dataclasses
import os
from pathlib import Path
from typing import Self, TypeAlias, TypedDict, Unpack

from aethergraph import _native

File: TypeAlias = str | os.PathLike[str] | None


class Security(TypedDict, total=False):
    """The arguments for a secured daemon. A token and the files default to $AETHERGRAPH_<NAME>.

    Attributes:
        tls: Whether to use TLS, which any argument below implies. Alone, it trusts the system's
            certificate authorities.
        tls_ca: The authorities that the daemon's certificate must come from, as PEM.
        tls_cert, tls_key: For a daemon that asks for a client's certificate.
        server_name: The name in the daemon's certificate, if it is not that of the address.
    """

    token: str | None
    token_file: File
    tls: bool
    tls_ca: File
    tls_cert: File
    tls_key: File
    server_name: str | None


@dataclasses.dataclass(frozen=True)
class Credentials:
    """`Security` with the environment read and paths made absolute, so that it can be pickled."""

    token: str = dataclasses.field(default="", repr=False)
    token_file: str = ""
    tls: bool = False
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    server_name: str = ""

    @classmethod
    def of(cls, **given: Unpack[Security]) -> Self:
        if unknown := given.keys() - Security.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")

        def text(name: str) -> str:
            if (value := given.get(name)) is not None:
                return os.fspath(value)  # type: ignore[call-overload, no-any-return]
            if name.startswith("token") and (given.get("token") or given.get("token_file")):
                return ""
            return os.environ.get(f"AETHERGRAPH_{name.upper()}", "")

        def file(name: str) -> str:
            return (path := text(name)) and str(Path(path).absolute())

        return cls(
            text("token").strip(),
            file("token_file"),
            bool(given.get("tls")),
            file("tls_ca"),
            file("tls_cert"),
            file("tls_key"),
            given.get("server_name") or "",
        )

    def to_native(self) -> _native.Credentials:
        return _native.Credentials(*dataclasses.astuple(self))
