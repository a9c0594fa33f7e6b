"""Takes a consistent copy of a graph that may be in use. The copy opens as it is."""

import argparse

from aethergraph import _native

from .target import connect, declare_target, is_address


def declare(parser: argparse.ArgumentParser) -> None:
    declare_target(parser)
    parser.add_argument("output", metavar="OUTPUT", help="a path on this host that does not exist")


def run(arguments: argparse.Namespace) -> None:
    if is_address(arguments.target):
        connect(arguments).backup(arguments.output)
    else:
        _native.backup(arguments.target, arguments.output)
