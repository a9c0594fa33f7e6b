"""Takes a consistent copy of a graph that may be in use. The copy opens as it is."""

import argparse

import aethergraph as ag
from aethergraph import _native

from .target import connect, declare_target, is_address


def declare(parser: argparse.ArgumentParser) -> None:
    declare_target(parser)
    parser.add_argument("output", metavar="OUTPUT", help="a path on this host that does not exist")
    parser.add_argument("--tag", metavar="NAME", help="copy the epoch that this tag keeps")


def run(arguments: argparse.Namespace) -> None:
    target, output, tag = arguments.target, arguments.output, arguments.tag
    if is_address(target):
        graph = connect(arguments)
        epoch = (graph if tag is None else graph.snapshot(tag)).backup(output)
    elif tag is None:
        epoch = _native.backup(target, output)
    else:
        epoch = ag.Graph.load(target, tag=tag).backup(output)
    print(f"wrote {output}: epoch {epoch}")
