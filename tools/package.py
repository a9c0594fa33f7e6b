"""Builds a self-contained wheel from //:stage and prints its path. Run it as `./dev dist`.

Usage: package.py STAGE CONDA_PREFIX OUTPUT_DIRECTORY
"""

import base64
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import unique_symbols

ROOT = Path(__file__).resolve().parent.parent
SYSROOT_GLIBC_MINOR = 28
# Left to the host: a process can have only one C library and one unwinder.
HOST_LIBRARIES = re.compile(r"(ld-linux-x86-64|lib(c|dl|gcc_s|m|pthread|resolv|rt|util))\.so\.\d")
# Packages whose code is compiled into ours, so that no shared library leads to them.
COMPILED_IN = {"cli11", "dlpack", "nanobind", "nlohmann_json"}


class Bundler:
    """Copies the conda libraries that binaries need into `directory`."""

    def __init__(self, prefix: Path, directory: Path) -> None:
        self._prefix = prefix
        self._directory = directory
        self.bundled: dict[Path, str] = {}  # Original file -> name in `directory`.
        self.glibc_minor = SYSROOT_GLIBC_MINOR
        directory.mkdir()

    def relocate(self, binary: Path) -> None:
        """Bundles everything `binary` needs and points it at the copies."""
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

    def _bundle(self, soname: str) -> str:
        original = (self._prefix / "lib" / soname).resolve(strict=True)
        if original not in self.bundled:
            # The loader reuses any loaded library with the same name, such as torch's libstdc++.
            digest = hashlib.sha256(original.read_bytes()).hexdigest()[:8]
            name = self.bundled[original] = soname.replace(".so", f"-{digest}.so", 1)
            copy = shutil.copyfile(original, self._directory / name)
            unique_symbols.weaken(copy)
            self.relocate(copy)
            self._run("patchelf", "--set-soname", name, copy)
        return self.bundled[original]

    def _run(self, tool: str, *args: str | Path) -> str:
        return subprocess.check_output([self._prefix / "bin" / tool, *args], text=True)


def copy_licences(prefix: Path, libraries: Iterable[Path], destination: Path) -> None:
    """Copies the licence files of the conda packages that own `libraries`."""
    bundled = {str(library.relative_to(prefix)) for library in libraries}
    index = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name = package["name"]
        if name not in COMPILED_IN and bundled.isdisjoint(package["files"]):
            continue
        cached = Path(package["extracted_package_dir"], "info/licenses")
        files = [prefix / file for file in package["files"] if file.startswith("share/licenses/")]
        files += [file for file in cached.rglob("*") if file.is_file()]
        if not files:
            sys.exit(f"package.py: found no licence file for {name} in {cached}")
        for file in files:
            relative = file.relative_to(cached) if file.is_relative_to(cached) else file.name
            write(destination / name / relative, file.read_bytes())
        index.append(f"{name} {package['version']}: {package['license']}\n")
    write(destination / "BUNDLED.txt", "".join(index).encode())


def write_metadata(dist_info: Path, project: dict[str, Any], tag: str) -> None:
    files = {
        "METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {project['name']}",
            f"Version: {project['version']}",
            f"Summary: {project['description']}",
            f"Requires-Python: {project['requires-python']}",
            *(f"Requires-Dist: {dependency}" for dependency in project["dependencies"]),
        ],
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Generator: tools/package.py",
            "Root-Is-Purelib: false",
            f"Tag: {tag}",
        ],
        "entry_points.txt": [
            "[console_scripts]",
            *(f"{name} = {target}" for name, target in project["scripts"].items()),
        ],
    }
    for name, lines in files.items():
        write(dist_info / name, "".join(f"{line}\n" for line in lines).encode())


def write_wheel(tree: Path, dist_info: str, wheel: Path) -> None:
    record = []
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(path for path in tree.rglob("*") if path.is_file()):
            data = file.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            record.append(f"{file.relative_to(tree)},sha256={digest.decode()},{len(data)}\n")
            archive.write(file, file.relative_to(tree))
        archive.writestr(f"{dist_info}/RECORD", "".join(record) + f"{dist_info}/RECORD,,\n")


def write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def main() -> None:
    stage, prefix, output = (Path(argument).resolve() for argument in sys.argv[1:])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    stem = f"{project['name']}-{project['version']}"
    with tempfile.TemporaryDirectory() as temporary:
        tree = Path(temporary)
        package = tree / project["name"]
        # Only files that Bazel lists: it leaves removed outputs behind in the stage.
        for name in (stage / "MANIFEST").read_text().splitlines():
            if name.startswith("scripts/"):
                continue  # Only for `./dev exec`; pip makes its own launchers.
            is_python = name.startswith("python/")
            copy = tree / name.removeprefix("python/") if is_python else package / name
            write(copy, (stage / name).read_bytes())

        binaries = [*package.rglob("*.so"), *package.glob("bin/*")]
        bundler = Bundler(prefix, package / "lib")
        for binary in binaries:
            binary.chmod(0o755)
            bundler.relocate(binary)

        tag = f"cp312-abi3-manylinux_2_{bundler.glibc_minor}_x86_64"
        dist_info = tree / f"{stem}.dist-info"
        write_metadata(dist_info, project, tag)
        copy_licences(prefix, bundler.bundled, dist_info / "licenses")
        output.mkdir(parents=True, exist_ok=True)
        wheel = output / f"{stem}-{tag}.whl"
        write_wheel(tree, dist_info.name, wheel)
    print(wheel)


if __name__ == "__main__":
    main()
