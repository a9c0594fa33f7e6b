"""Adds to the environment for cross-compiling the headers and libraries of the other platforms.

Usage: cross_packages.py CONDA_PREFIX
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Abseil and libstdc++ have the versions of environment.yml. Debian's libraries need glibc 2.34.
ARM_FROM_CONDA = [
    "bzip2",
    "libabseil=20260107",
    "libgcc-devel_linux-aarch64=16",
    "libsqlite=3",
    "libstdcxx-devel_linux-aarch64=16",
    "libstdcxx=16",
    "openssl=3",
    "sysroot_linux-aarch64=2.39",
    "zlib=1",
    "zstd=1",
]
# Not every mirror of conda-forge has these for Arm.
ARM_FROM_DEBIAN = ["libgmock-dev", "libgtest-dev", "liburing-dev", "libzip-dev", "libzip4"]


def pip_install(*arguments: str | Path) -> None:
    pip = [sys.executable, "-Im", "pip", "install", "--quiet", "--root-user-action=ignore"]
    subprocess.run([*pip, "--no-compile", *arguments], stdout=sys.stderr, check=True)


def add_macos_headers(destination: Path, scratch: Path) -> None:
    """Zig ships the headers of macOS and of libc++."""
    pip_install("--target", scratch, "ziglang==0.17.*")
    shipped = scratch / "ziglang/lib"
    shutil.copytree(shipped / "libc/include/any-darwin-any", destination / "usr/include")
    for library in "libcxx", "libcxxabi":
        shutil.copytree(shipped / library / "include", destination / library)


def add_conda_libraries(destination: Path, scratch: Path) -> None:
    pip_install("py-rattler==0.26.*")
    create_env = sys.executable, "-I", Path(__file__).with_name("create_env.py"), "--arm"
    subprocess.run([*create_env, destination, scratch / "conda", *ARM_FROM_CONDA], check=True)


def add_debian_libraries(destination: Path, scratch: Path) -> None:
    """Unpacks the packages with lists of their own, which needs no root and installs nothing."""
    (scratch / "lists/partial").mkdir(parents=True)
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": "root",
        "Dir::Cache": scratch,
        "Dir::State::Lists": scratch / "lists",
        "Dir::State::status": "/dev/null",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    for command in ["update"], ["download", *ARM_FROM_DEBIAN]:
        subprocess.run([*apt, *command], cwd=scratch, stdout=sys.stderr, check=True)
    for package in scratch.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, scratch], check=True)
    for theirs, ours in ("usr/include", "include"), ("usr/lib/aarch64-linux-gnu", "lib"):
        shutil.copytree(scratch / theirs, destination / ours, symlinks=True, dirs_exist_ok=True)
    # That link leads to the shared library, which is left out so that the static one is used.
    (destination / "lib/liburing.so").unlink()


if __name__ == "__main__":
    prefix = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as temporary:
        add_macos_headers(prefix / "macos", Path(temporary))
        add_conda_libraries(prefix / "aarch64", Path(temporary))
        add_debian_libraries(prefix / "aarch64", Path(temporary))
