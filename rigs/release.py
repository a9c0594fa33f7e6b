"""The first release, to test and time this checkout against."""

import io
import os
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

FIRST_RELEASE = "851ee46"
_ROOT = Path(__file__).parent.parent


def extract_source(folder: Path) -> None:
    """Writes the first release's source tree, from the history, into `folder`."""
    archive = subprocess.check_output(["git", "-C", _ROOT, "archive", FIRST_RELEASE])
    with tarfile.open(fileobj=io.BytesIO(archive)) as source:
        source.extractall(folder, filter="tar")


def first_release() -> Path:
    """Its unpacked wheel, for PYTHONPATH. It is built from the history once, and then cached."""
    unpacked = Path(os.environ["AETHERGRAPH_CACHE"], "releases", FIRST_RELEASE)
    if unpacked.exists():
        return unpacked
    with tempfile.TemporaryDirectory() as folder:
        extract_source(Path(folder))
        dev = Path(folder, "dev")
        try:
            wheel = subprocess.check_output([dev, "wheel"], text=True).strip()
        finally:
            subprocess.run([dev, "bazel", "clean", "--expunge"], capture_output=True)
        with zipfile.ZipFile(wheel) as files:
            files.extractall(staged := unpacked.with_suffix(".tmp"))
    daemon_in(staged).chmod(0o755)
    return staged.rename(unpacked)


def daemon_in(wheel: Path) -> Path:
    return wheel / "aethergraph/bin/aethergraphd"
