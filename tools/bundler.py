"""Makes binaries independent of the conda environment that they were built in."""

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import unique_symbols

SYSROOT_GLIBC_MINOR = 28
# Left to the host: a process can have only one C library and one unwinder.
HOST_LIBRARIES = re.compile(r"(ld-linux-[\w-]+|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so\.\d")
# Packages whose code is compiled into ours, so that no shared library leads to them.
COMPILED_IN = {"cli11", "cpp-httplib", "dlpack", "nanobind", "nlohmann_json"}


class Bundler:
    """Copies the conda libraries that binaries need into `directory`.

    The loader reuses any loaded library with the same name, such as torch's libstdc++. So each copy
    gets a name of its own, except for those in `keep_names`.
    """

    def __init__(self, prefix: Path, directory: Path, keep_names: Collection[str] = ()) -> None:
        self._prefix = prefix
        self._directory = directory
        self._keep_names = keep_names
        self._bundled: dict[Path, str] = {}  # Original file -> name in `directory`.
        self._copied: set[Path] = set()  # The originals of `copy`.
        records = (json.loads(r.read_text()) for r in sorted(prefix.glob("conda-meta/*.json")))
        self._packages = {package["name"]: package for package in records}
        self.glibc_minor = SYSROOT_GLIBC_MINOR
        directory.mkdir(parents=True, exist_ok=True)

    def relocate(self, binary: Path) -> None:
        """Bundles everything `binary` needs and points it at the copies."""
        binary.chmod(0o755)
        self._run("llvm-strip", "--strip-unneeded", binary)
        versions = re.findall(r"Name: GLIBC_2\.(\d+)", self._run("llvm-readelf", "-V", binary))
        self.glibc_minor = max([self.glibc_minor, *map(int, versions)])
        renames = []
        for needed in self._run("patchelf", "--print-needed", binary).split():
            if not HOST_LIBRARIES.fullmatch(needed):
                renames += ["--replace-needed", needed, self._bundle(needed)]
        if renames:
            self._run("patchelf", *renames, binary)
        rpath = "$ORIGIN" / self._directory.relative_to(binary.parent, walk_up=True)
        self._run("patchelf", "--set-rpath", rpath, binary)

    def files_of(self, package: str) -> list[Path]:
        """The paths of a conda package's files, from the prefix."""
        return [Path(name) for name in self._packages[package]["files"]]

    def copy(self, path: Path, destination: Path) -> None:
        """Bundles one such file at `destination`, and relocates it if it is a binary."""
        data = (self._prefix / path).read_bytes()
        write(destination, data)
        self._copied.add(self._prefix / path)
        if data.startswith(b"\x7fELF"):
            self.relocate(destination)

    def copy_licences(self, destination: Path) -> None:
        """Of all that has been bundled, with an index in BUNDLED.txt."""
        packages = self._packages
        bundled = {str(file.relative_to(self._prefix)) for file in {*self._bundled, *self._copied}}
        index = []
        for name, package in packages.items():
            if name in COMPILED_IN or not bundled.isdisjoint(package["files"]):
                for relative, text in self._licences(package).items():
                    write(destination / name / relative, text)
                index.append(f"{name} {package['version']}: {package['license']}\n")
        write(destination / "BUNDLED.txt", "".join(index).encode())

        # Conda omits the GPL itself beside libstdc++'s exception to it.
        write(destination / "libstdcxx/COPYING3", self._licences(packages["patchelf"])["COPYING"])
        # Nor has it the LGPL of libquadmath, which NumPy loads.
        if any(name.startswith("lib/libquadmath") for name in bundled):
            lesser = self._licences(packages["libiconv"])["COPYING.LIB"]
            write(destination / "libgcc/libquadmath/COPYING.LIB", lesser)

    def _licences(self, package: dict[str, Any]) -> dict[str, bytes]:
        if package["name"] == "libsqlite":  # Its only notice heads its header.
            notice, _ = (self._prefix / "include/sqlite3.h").read_bytes().split(b"*" * 20, 1)
            return {"LICENSE": notice}
        cached = Path(package["extracted_package_dir"], "info/licenses")
        installed = [name for name in package["files"] if name.startswith("share/licenses/")]
        files = {Path(name).name: self._prefix / name for name in installed}
        for name in package["files"]:  # A Python package lists those of the code that it includes.
            if within := name.partition(".dist-info/licenses/")[2]:
                files[within] = self._prefix / name
        files |= {str(f.relative_to(cached)): f for f in cached.rglob("*") if f.is_file()}
        if not files:
            sys.exit(f"found no licence file for {package['name']} in {cached}")
        return {name: file.read_bytes() for name, file in files.items()}

    def _bundle(self, soname: str) -> str:
        original = (self._prefix / "lib" / soname).resolve(strict=True)
        if original not in self._bundled:
            digest = hashlib.sha256(original.read_bytes()).hexdigest()[:8]
            own = soname.replace(".so", f"-{digest}.so", 1)
            name = self._bundled[original] = soname if soname in self._keep_names else own
            copy = write(self._directory / name, self._without_prefix(original.read_bytes()))
            unique_symbols.weaken(copy)
            self.relocate(copy)
            self._run("patchelf", "--set-soname", name, copy)
        return self._bundled[original]

    def _without_prefix(self, library: bytes) -> bytes:
        """Moves the paths that conda wrote into a library to a folder that only root can make.

        OpenSSL would otherwise load its settings, and any module that they name, from wherever
        the library was built.
        """
        prefix = bytes(self._prefix)

        def move(text: re.Match[bytes]) -> bytes:
            return text[0].replace(prefix, b"/usr/lib/aethergraph").ljust(len(text[0]), b"\0")

        return re.sub(re.escape(prefix) + rb"[^\0]*", move, library)

    def _run(self, tool: str, *args: str | Path) -> str:
        return subprocess.check_output([self._prefix / "bin" / tool, *args], text=True)


def write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
