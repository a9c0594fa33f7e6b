"""Parses the command line, and turns errors into one line and an exit status."""

import argparse
import signal
import sys

from aethergraph import Error

from . import backup, convert, export, info, promote, reorder, show, stats


def main() -> int:
    parser = argparse.ArgumentParser(
        "aethergraph",
        description="Converts, inspects and copies graphs, and promotes followers.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in {
        "convert": convert,
        "export": export,
        "info": info,
        "show": show,
        "stats": stats,
        "reorder": reorder,
        "backup": backup,
        "promote": promote,
    }.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(run=command.run)
        command.declare(subparser)
    words = sys.argv[1:]
    # argparse would take a list that starts with a skipped field, "-,src,dst", for a flag.
    for i in reversed(range(len(words) - 1)):
        if words[i] == "--columns" and words[i + 1].startswith("-,"):
            words[i : i + 2] = [f"--columns={words[i + 1]}"]
    arguments = parser.parse_args(words)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # So that a write in progress takes its temporary files with it. nohup ignores SIGHUP.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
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
