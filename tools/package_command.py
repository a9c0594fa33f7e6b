"""Adds the `aethergraph` command to the server tarball, with a Python and a NumPy of its own."""

import re
import subprocess
import sys
from pathlib import Path

from bundler import Bundler, write

# This program runs on the Python that it packs.
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
HOME = f"lib/{PYTHON}"
RUN = ["-I", "-m", "aethergraph.cli"]

# What is left out, by the name of a folder or module. The command needs none of it. Without
# _hashlib, Python uses its own hashes, and reads no settings of OpenSSL from the build's prefix.
UNUSED = {
    "python": r"asyncio|(_?test|_?xx|_ctypes_test).*|unittest|ensurepip|idlelib|lib2to3|venv"
    r"|pydoc.*|turtle.*|_?tkinter|_?curses.*|readline|_?sqlite3|dbm|_?ssl|_?crypt|nis|_uuid"
    r"|_?bz2|_?lzma|pyexpat|_elementtree|xml|xmlrpc|wsgiref|http|_?multiprocessing|_asyncio"
    r"|(oss)?audio.*|_hashlib|config-.*|_sysconfigdata.*",
    "numpy": r"tests|testing|f2py|fft|polynomial|_pyinstaller|_examples|_simd|_(?!multi).*_tests",
}
UNUSED_OF_OURS = {"pytorch", "ray"}

LAUNCHER = f"""\
#!/bin/sh
# Runs the command on the tarball's own Python, whatever the environment says of another.
tree=$(dirname "$(readlink -f "$0")")/..
# It does no linear algebra, for which NumPy would start a thread on each core.
export OPENBLAS_NUM_THREADS=1
exec "$tree/{HOME}/python" -B {" ".join(RUN)} "$@"
"""


def is_module(path: Path) -> bool:
    return path.suffix in (".py", ".so")


def add_command(tree: Path, stage: Path, bundler: Bundler) -> None:
    # Python finds its library by looking for lib/python3.X in the folders above itself.
    bundler.copy(Path("bin", PYTHON), tree / HOME / "python")
    for package, unused in UNUSED.items():
        for path in bundler.files_of(package):
            names = (part.split(".")[0] for part in path.parts[2:])
            wanted = not any(re.fullmatch(unused, name) for name in names)
            if path.is_relative_to(HOME) and is_module(path) and wanted:
                bundler.copy(path, tree / path)
    # Only files that Bazel lists: it leaves removed outputs behind in the stage.
    for path in map(Path, (stage / "MANIFEST").read_text().splitlines()):
        if path.is_relative_to("python") and is_module(path):
            if path.parts[2] in UNUSED_OF_OURS:
                continue
            place = tree / HOME / "site-packages" / path.relative_to("python")
            write(place, (stage / path).read_bytes())
            if path.suffix == ".so":
                bundler.relocate(place)
    write(tree / "bin/aethergraph", LAUNCHER.encode()).chmod(0o755)
    # This fails if a module is missing. It also leaves the bytecode of those that every run
    # imports, which the command could not write in an image.
    subprocess.run([tree / HOME / "python", *RUN, "--help"], check=True, stdout=subprocess.DEVNULL)
