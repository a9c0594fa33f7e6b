"""Makes a follower the primary, and fences the old one."""

import argparse
import sys

from .target import connect, declare_security


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="ADDRESS", help="the follower's HOST:PORT")
    declare_security(parser)


def run(arguments: argparse.Namespace) -> None:
    daemon = connect(arguments)
    for address in daemon.promote():
        print(
            f"note: {address} did not answer, so any writes that only it had are left out; "
            "it will be fenced when it is back",
            file=sys.stderr,
        )
    role = daemon.role()
    print(f"{arguments.target} is the primary, in term {role.term} and at epoch {role.epoch}")
