"""Builds the server tarball and prints its path. Run it as `./dev dist`.

Usage: package_server.py BAZEL_BIN CONDA_PREFIX OUTPUT_DIRECTORY
"""

import platform
import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from bundler import Bundler, write
from package_command import add_command

ROOT = Path(__file__).resolve().parent.parent
# With all that they include. client/sdk builds their library.
HEADERS = [
    "client/transaction.h",
    "client/transport/event_sender.h",
    "engine/graph/type_names.h",
    "client/loader/loader.h",
    "client/transport/remote_source.h",
    "client/transport/replicas.h",
    "engine/base/status.h",
]
AS_THEY_ARE = ["examples/sample_batches.cc", "proto/graph.proto"]
# A C++ program must have only one, and ours also serves code from any older compiler.
LIBSTDCXX = "libstdc++.so.6"

PKG_CONFIG = """\
libdir=${{pcfiledir}}/..
includedir=${{pcfiledir}}/../../include

Name: aethergraph
Description: The C++ client of AetherGraph
Version: {version}
Cflags: -isystem${{includedir}}
Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -laethergraph -Wl,--as-needed {abseil}
"""


def copy_header(name: str, include: Path) -> None:
    if not name.startswith("absl/") and not (include / name).exists():
        header = write(include / name, (ROOT / name).read_bytes())
        for included in re.findall(r'^#include "(.*)"', header.read_text(), re.MULTILINE):
            copy_header(included, include)


def add_client(tree: Path, built: Path, prefix: Path, version: str) -> None:
    """Adds what compiles and links against lib/libaethergraph.so, whose interface uses Abseil."""
    for name in HEADERS:
        copy_header(name, tree / "include")
    moved = built / "client/sdk/moved"
    for forward in moved.rglob("*.h"):
        # Each is one #include, and is needed if the header that it names is shipped.
        if (tree / "include" / forward.read_text().split('"')[1]).exists():
            write(tree / "include" / forward.relative_to(moved), forward.read_bytes())
    shutil.copytree(prefix / "include/absl", tree / "include/absl")
    (tree / "lib/libstdc++.so").symlink_to(LIBSTDCXX)
    abseil = " ".join(f"-l:{library.name}" for library in sorted(tree.glob("lib/libabsl_*")))
    text = PKG_CONFIG.format(version=version, abseil=abseil)
    write(tree / "lib/pkgconfig/aethergraph.pc", text.encode())


def as_installed(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root's, and readable by the daemon's user, whatever the builder's umask."""
    mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry.replace(mode=mode, uid=0, gid=0, uname="root", gname="root", deep=False)


def main() -> None:
    built, prefix, output = (Path(argument).resolve() for argument in sys.argv[1:])
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    with tempfile.TemporaryDirectory() as temporary:
        tree = Path(temporary, f"aethergraph-server-{version}")
        bundler = Bundler(prefix, tree / "lib", keep_names=[LIBSTDCXX])
        for folder, name in ("bin", "server/aethergraphd"), ("lib", "client/sdk/libaethergraph.so"):
            bundler.relocate(write(tree / folder / Path(name).name, (built / name).read_bytes()))
        add_client(tree, built, prefix, version)
        add_command(tree, built / "stage", bundler)
        bundler.copy_licences(tree / "licenses")
        shutil.copytree(ROOT / "deploy", tree / "deploy")
        for name in AS_THEY_ARE:
            write(tree / name, (ROOT / name).read_bytes())

        output.mkdir(parents=True, exist_ok=True)
        tarball = output / f"{tree.name}-linux-{platform.machine()}.tar.gz"
        with tarfile.open(tarball, "w:gz", compresslevel=6) as archive:
            archive.add(tree, tree.name, filter=as_installed)
    print(tarball)


if __name__ == "__main__":
    main()
