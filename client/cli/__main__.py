"""Parses the command line, and turns errors into one line and an exit status."""

import argparse
import signal
import sys

from aethergraph import Error

from . import convert, info, reorder, stats


def main() -> int:
    parser = argparse.ArgumentParser(
        "aethergraph", description="Converts, inspects and reorders graphs."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in {
        "convert": convert,
        "info": info,
        "stats": stats,
        "reorder": reorder,
    }.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(run=command.run)
        command.declare(subparser)
    arguments = parser.parse_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        arguments.run(arguments)
    except (Error, OSError) as error:
        print(f"aethergraph: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
