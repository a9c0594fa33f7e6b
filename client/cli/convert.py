"""Makes a data directory, or a .bin file, from a graph in another format."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aethergraph as ag
from aethergraph import _native
from aethergraph._choices import choices
from aethergraph.importing import TIME_UNITS, ImportOptions, Progress, guess_tables

from .info import print_types

_BAR_WIDTH = 30


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", type=Path, help="a file, a directory, TOML or SQLite")
    output = add("output", metavar="OUTPUT", type=Path, help="a data directory, or a .bin file")
    output.required = False
    add("--print-tables", action="store_true", help="only print the same import as a TOML file")
    add("--format", choices=choices(_native.Format), default="auto")
    add("--lines", choices=choices(_native.Lines), default="edges", help="what a part's lines hold")
    add(
        "--columns",
        help="what each field holds, such as src:user,-,dst:item,weight,time,relation, where - "
        "skips one; or by a header's names, as in src=buyer,dst=product",
    )
    add("--header", choices=choices(_native.Header), default="auto", help="whether there is one")
    add("--separator", metavar="TEXT", help="between fields, such as '|', '::' or tab")
    add("--comments", choices=["yes", "no"], help="whether # and %% start comments")
    add("--first-id", metavar="N", type=int, help="the id of node 0, such as 1")
    add(
        "--ids",
        choices=choices(_native.Ids),
        default="auto",
        help="keep integers as node ids, map them to 0, 1, 2..., or read them as strings",
    )
    add("--num-nodes", metavar="N", type=int, help="by default, the highest id plus one")
    add("--time-unit", choices=TIME_UNITS, help="for dates, and seconds with fractions")
    add("--undirected", action="store_true", help="add the reverse of each edge")
    add("--dedupe", action="store_true", help="keep the first of equal edges")
    for flag, name in (("--features", "x"), ("--labels", "y")):
        add(
            flag,
            metavar="[TYPE=]FILE",
            action="append",
            default=[],
            help=f"the node attribute {name}, from .npy, CSV, Parquet or AETHFEAT",
        )
    add(
        "--id-column",
        metavar="NAME",
        help="the node ids in tables of features and labels: a name, a number from 1, or none",
    )
    add("--label-column", metavar="NAME", help="the labels in their table: a name or a number")
    add("--dtype", metavar="{f32,f16,bf16,q8}", help="how to store the features")
    add("--memory", metavar="SIZE", help="such as 512M; the rest goes to temporary files")
    add("--index", choices=["in", "out", "both"], default="both", help="the directions to store")
    add("--overwrite", action="store_true", help="replace OUTPUT even if it has taken writes")
    # argparse takes any prefix that fits only one flag. Scripts may use these, which were such
    # prefixes until --comments, --id-column and --label-column were added.
    hidden: dict[str, Any] = {"default": argparse.SUPPRESS, "help": argparse.SUPPRESS}
    add("--c", "--co", dest="columns", **hidden)
    add("--id", dest="ids", choices=choices(_native.Ids), **hidden)
    add("--la", "--lab", "--labe", "--label", dest="labels", action="append", **hidden)


def run(arguments: argparse.Namespace) -> None:
    if arguments.print_tables:
        sys.stdout.buffer.write(os.fsencode(guess_tables(arguments.input, **_options(arguments))))
        return
    if arguments.output is None:
        raise ag.InvalidArgumentError("convert needs an OUTPUT, or --print-tables")
    start = time.monotonic()
    with _progress_bar() as progress:
        summary = ag.convert(
            arguments.input,
            arguments.output,
            memory=arguments.memory,
            progress=progress,
            overwrite=arguments.overwrite,
            **_options(arguments),
        )
    for note in summary.notes:
        print(f"note: {note}", file=sys.stderr)
    done = [f"read {arguments.input} as {summary.format}: {summary.edges_read} listed"]
    if summary.reverses_added:
        done.append(f"{summary.reverses_added} reverses added")
    if arguments.dedupe:
        done.append(f"{summary.repeats_dropped} repeats dropped")
    print(", ".join(done))
    print_types(summary.schema)
    counts = f"{summary.num_nodes} nodes, {summary.num_edges} edges"
    print(f"wrote {arguments.output}: {counts} in {time.monotonic() - start:.1f} s")


def _options(arguments: argparse.Namespace) -> ImportOptions:
    return ImportOptions(
        format=arguments.format,
        lines=arguments.lines,
        columns=arguments.columns,
        header={"yes": True, "no": False}.get(arguments.header),
        ids=arguments.ids,
        num_nodes=arguments.num_nodes,
        time_unit=arguments.time_unit,
        undirected=arguments.undirected,
        dedupe=arguments.dedupe,
        features=_by_type("--features", arguments.features),
        labels=_by_type("--labels", arguments.labels),
        dtype=arguments.dtype,
        index=arguments.index,
        separator=arguments.separator,
        comments={"yes": True, "no": False}.get(arguments.comments),
        first_id=arguments.first_id,
        id_column=arguments.id_column,
        label_column=arguments.label_column,
    )


def _by_type(flag: str, entries: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for entry in entries:
        typed = "=" in entry.partition("/")[0] and not Path(entry).exists()
        name, path = entry.split("=", 1) if typed else ("", entry)
        if name in files:
            raise ag.InvalidArgumentError(f"{flag} is given twice for one node type")
        files[name] = path
    return files


@contextlib.contextmanager
def _progress_bar() -> Iterator[Progress | None]:
    def draw(stage: str, done: float) -> None:
        bar = "#" * round(done * _BAR_WIDTH)
        print(
            f"\r{stage:<16} [{bar:<{_BAR_WIDTH}}] {done:4.0%}", end="", file=sys.stderr, flush=True
        )

    if not sys.stderr.isatty():
        yield None
        return
    try:
        yield draw
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
