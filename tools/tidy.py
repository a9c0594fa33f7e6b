"""Runs clang-tidy on compile_commands.json, passing over files that passed as they are now.

Usage: tidy.py CACHE_DIRECTORY
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# clang-tidy drops the flags for dependency files, which leaves -fmodule-file-deps unused.
CLANG_TIDY = "clang-tidy", "--quiet", "-p=.", "--extra-arg=-Wno-unused-command-line-argument"


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(command: dict[str, Any]) -> str:
    """Of the flags, the checks, and each file of ours that the compiler read."""
    root, arguments = Path(command["directory"]), command["arguments"]
    _, *inputs = (root / arguments[arguments.index("-MF") + 1]).read_text().split()
    # Absolute paths lie in the environment, whose name in the flags stands for its contents.
    ours = [root / name for name in inputs if name != "\\" and not Path(name).is_absolute()]
    contents = [digest(path) for path in [Path(".clang-tidy"), *ours]]
    return hashlib.sha256(repr([arguments, contents]).encode()).hexdigest()


def passes(command: dict[str, Any], cache: Path) -> bool:
    mark = cache / fingerprint(command)
    if not mark.exists():
        file = Path(command["directory"], command["file"])
        result = subprocess.run([*CLANG_TIDY, file], capture_output=True)
        if result.returncode != 0:
            os.write(sys.stderr.fileno(), result.stdout + result.stderr)
            return False
        mark.touch()
    return True


def main() -> None:
    cache = Path(sys.argv[1])
    cache.mkdir(exist_ok=True)
    commands = json.loads(Path("compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda command: passes(command, cache), commands))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
