"""Builds a self-contained wheel from //:stage and prints its path. Run it as `./dev wheel`.

Usage: package_wheel.py STAGE CONDA_PREFIX OUTPUT_DIRECTORY
"""

import base64
import hashlib
import platform
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from bundler import Bundler, write

ROOT = Path(__file__).resolve().parent.parent


def write_metadata(dist_info: Path, project: dict[str, Any], tag: str) -> None:
    extras = project["optional-dependencies"]
    files = {
        "METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {project['name']}",
            f"Version: {project['version']}",
            f"Summary: {project['description']}",
            f"Requires-Python: {project['requires-python']}",
            *(f"Requires-Dist: {dependency}" for dependency in project["dependencies"]),
            *(f"Provides-Extra: {extra}" for extra in extras),
            *(
                f'Requires-Dist: {dependency}; extra == "{extra}"'
                for extra, dependencies in extras.items()
                for dependency in dependencies
            ),
        ],
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Generator: tools/package_wheel.py",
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
        # Python 3.11 prefers a file with this name to _native.abi3.so, and later ones ignore it.
        machine = platform.machine()
        older = stage.parent / "client/python/_native_311.so"
        write(package / f"_native.cpython-311-{machine}-linux-gnu.so", older.read_bytes())

        binaries = [*package.rglob("*.so"), *package.glob("bin/*")]
        bundler = Bundler(prefix, package / "lib")
        for binary in binaries:
            bundler.relocate(binary)

        tag = f"cp311-abi3-manylinux_2_{bundler.glibc_minor}_{machine}"
        dist_info = tree / f"{stem}.dist-info"
        write_metadata(dist_info, project, tag)
        bundler.copy_licences(dist_info / "licenses")
        output.mkdir(parents=True, exist_ok=True)
        wheel = output / f"{stem}-{tag}.whl"
        write_wheel(tree, dist_info.name, wheel)
    print(wheel)


if __name__ == "__main__":
    main()
