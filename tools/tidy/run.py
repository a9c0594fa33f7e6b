"""Runs clang-tidy on compile_commands.json, passing over files that passed as they are now.

Usage: run.py CACHE_DIRECTORY CLANG_HEADERS
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PLUGIN_SOURCE = Path("tools/tidy/own_declarations.cc")


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def build_plugin(cache: Path, headers: str) -> tuple[Path, list[str]]:
    """Returns the plugin, and the command that compiles it."""
    name = hashlib.sha256(repr([headers, digest(PLUGIN_SOURCE)]).encode()).hexdigest()
    plugin = cache / f"{name}.so"
    command = ["clang++", "-std=c++23", "-fPIC", "-DNDEBUG", "-isystem", headers]
    command += ["-MD", "-MF", str(plugin.with_suffix(".d")), str(PLUGIN_SOURCE)]
    if not plugin.exists():
        staged = plugin.with_suffix(f".{os.getpid()}")  # Other checkouts share the cache.
        subprocess.run([*command, "-shared", "-o", staged], check=True)
        staged.replace(plugin)
    return plugin, command


def fingerprint(arguments: list[str]) -> str:
    """Of the flags, the checks, and each file of ours that the compiler read."""
    _, *inputs = Path(arguments[arguments.index("-MF") + 1]).read_text().split()
    # The other files lie in the environment, whose name in the flags stands for its contents.
    ours = [Path(name) for name in inputs if not name.startswith(("\\", "/", "external/"))]
    contents = [digest(path) for path in [Path(".clang-tidy"), PLUGIN_SOURCE, *ours]]
    return hashlib.sha256(repr([arguments, contents]).encode()).hexdigest()


def passes(cache: Path, plugin: Path, file: str, arguments: list[str]) -> bool:
    mark = cache / fingerprint(arguments)
    if not mark.exists():
        # clang-tidy drops the flags for dependency files, which leaves -fmodule-file-deps unused.
        flags = [
            *(one for one in arguments[1:] if one != file),
            "-Wno-unused-command-line-argument",
        ]
        tidy = ["clang-tidy", "--quiet", f"--load={plugin}", file, "--", *flags]
        result = subprocess.run(tidy, capture_output=True)
        if result.returncode != 0:
            os.write(sys.stderr.fileno(), result.stdout + result.stderr)
            return False
        mark.touch()
    return True


def main() -> None:
    cache = Path(sys.argv[1])
    cache.mkdir(exist_ok=True)
    plugin, own_command = build_plugin(cache, sys.argv[2])
    commands = {str(PLUGIN_SOURCE): own_command} | {
        command["file"]: command["arguments"]
        for command in json.loads(Path("compile_commands.json").read_text())
    }
    check = functools.partial(passes, cache, plugin)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(not all(list(pool.map(check, commands, commands.values()))))


if __name__ == "__main__":
    main()
