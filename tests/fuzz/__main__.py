"""Runs libFuzzer on each parser, under ASan and UBSan. A failing input is kept, and named."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .seeds import make_seeds

# No input may take more than this, so what is past a limit must be refused early.
BOUNDS = ["-max_len=4096", "-timeout=30", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]
# These open a whole directory for each input, so their short run has fewer.
SLOW = {"directory", "peer"}


def fuzz(program, name, seeds, scratch, flags):
    (corpus := scratch / name).mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    kept = Path(os.environ["AETHERGRAPH_CACHE"], "fuzz")
    kept.mkdir(exist_ok=True)
    env = {"FUZZ_PARSER": name, "FUZZ_GRAPH": scratch / "fixture", "TEST_TMPDIR": scratch}
    result = subprocess.run(
        [program, *BOUNDS, f"-artifact_prefix={kept}/{name}-", *flags, corpus],
        env=os.environ | env | {"UBSAN_OPTIONS": "print_stacktrace=1"},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr)
    if result.returncode == 0 and done:
        print(f"{name}: {done[1]} inputs reached {done[2]} edges", flush=True)
        return True
    report = [line for line in result.stderr.splitlines() if not re.match(r"#\d+\t|\t", line)]
    print(f"{name}: FAILED", *report[-100:], sep="\n", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser("./dev fuzz", description=__doc__)
    parser.add_argument("program", help=argparse.SUPPRESS)
    parser.add_argument("names", metavar="NAME", nargs="*", help="parsers [all]")
    parser.add_argument("--seconds", type=int, help="for each [a short run with a fixed seed]")
    parser.add_argument("--input", type=Path, help="start from this one alone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        seeds = make_seeds(scratch := Path(directory))
        if unknown := set(arguments.names) - set(seeds):
            parser.error(f"there is no {', '.join(unknown)} among {', '.join(seeds)}")

        def run(name):
            own = seeds[name] if arguments.input is None else [arguments.input.read_bytes()]
            flags = ["-seed=1", f"-runs={200 if name in SLOW else 1000}"]
            if arguments.seconds is not None:
                flags = [f"-max_total_time={arguments.seconds}"]
            return fuzz(arguments.program, name, own, scratch, flags)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            sys.exit(not all([*pool.map(run, arguments.names or seeds)]))


main()
