"""The PATH|ADDRESS argument."""

import argparse
import re
from pathlib import Path
from typing import NoReturn

import aethergraph as ag
from aethergraph.graph import Index

_SECURITY = {
    "token_file": "holds the token to send",
    "tls_ca": "the authorities that the daemon's certificate must come from",
    "tls_cert": "this client's certificate",
    "tls_key": "its private key",
    "server_name": "the name in the daemon's certificate, if not that of ADDRESS",
}


def declare(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments of a command that prints a report on a graph."""
    declare_graph(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def declare_graph(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments of a command that opens a graph."""
    declare_target(parser)
    parser.add_argument(
        "--validation",
        default="auto",
        choices=["auto", "header_only", "offsets_only", "full"],
        help="how much of a PATH to check",
    )


def declare_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        metavar="PATH|ADDRESS",
        help="a data directory, a .bin file, or a daemon's HOST:PORT",
    )
    declare_security(parser)


def declare_security(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for a secured daemon")
    group.add_argument("--tls", action="store_true", help="use TLS, with the system's authorities")
    group.add_argument("--token", type=_refuse_token, help=argparse.SUPPRESS)
    for name, meaning in _SECURITY.items():
        group.add_argument(f"--{name.replace('_', '-')}", help=meaning)


def _refuse_token(_: str) -> NoReturn:
    raise argparse.ArgumentTypeError(
        "others can read a command line: use --token-file or $AETHERGRAPH_TOKEN"
    )


def is_address(target: str) -> bool:
    return bool(re.fullmatch(r"[^/]+:\d+", target)) and not Path(target).exists()


def connect(arguments: argparse.Namespace) -> ag.Connection:
    security = {name: getattr(arguments, name) for name in ["tls", *_SECURITY]}
    return ag.connect(arguments.target, "tcp", **security)


def open_graph(arguments: argparse.Namespace, index: Index | None = None) -> ag.GraphView:
    """For a PATH, `index` is as in `Graph.load`. A daemon has chosen its own."""
    if is_address(arguments.target):
        return connect(arguments)
    return ag.Graph.load(arguments.target, validation=arguments.validation, index=index)


def open_one_epoch(arguments: argparse.Namespace, index: Index | None = None) -> ag.GraphView:
    """As `open_graph`, but a daemon's later writes do not show."""
    graph = open_graph(arguments, index)
    return graph.snapshot() if isinstance(graph, ag.LiveGraph) else graph
