"""The PATH|ADDRESS argument."""

import argparse
import re
from pathlib import Path

import aethergraph as ag


def declare(parser: argparse.ArgumentParser) -> None:
    """For a command that prints a report."""
    declare_target(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def declare_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        metavar="PATH|ADDRESS",
        help="a data directory, a .bin file, or a daemon's HOST:PORT",
    )
    parser.add_argument(
        "--validation",
        default="auto",
        choices=["auto", "header_only", "offsets_only", "full"],
        help="how much of a PATH to check",
    )


def open_graph(arguments: argparse.Namespace) -> ag.GraphView:
    target: str = arguments.target
    if re.fullmatch(r"[^/]+:\d+", target) and not Path(target).exists():
        return ag.connect(target, transport="tcp")
    return ag.Graph.load(target, validation=arguments.validation)
