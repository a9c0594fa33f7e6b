"""Builds and runs container images with buildah, with no registry and no container engine."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

_SUITE = "bookworm"  # Debian 12, as in deploy/Dockerfile.
# The base gets these settings from the host, so that its apt works wherever the host's does.
_APT_SETTINGS = "Acquire::http::Proxy", "Acquire::Check-Date", "Acquire::Check-Valid-Until"
# buildah needs a policy on whose images to use. This one allows only those that were made here.
_POLICY = {
    "default": [{"type": "reject"}],
    "transports": {"containers-storage": {"": [{"type": "insecureAcceptAnything"}]}},
}


def unavailable() -> str | None:
    """Why it cannot be done here."""
    if not shutil.which("buildah"):
        return "it needs buildah, which ./dev test-slow installs"
    if os.geteuid() != 0:
        return "it needs root, to run the image as another user"
    if _base_archive().exists():
        return None
    if not shutil.which("mmdebstrap"):
        return "it needs Debian's mmdebstrap"
    return None if _apt_sources() else f"apt has no lists of Debian's {_SUITE}; run apt-get update"


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def _apt_sources() -> list[str]:
    """The host's own sources of the suite, with its updates."""
    line = "--format=deb $(REPO_URI) $(RELEASE) main"
    lines = _output("apt-get", "indextargets", line, "Origin: Debian", "Created-By: Packages")
    suites = {_SUITE, f"{_SUITE}-updates", f"{_SUITE}-security"}
    return sorted({line for line in lines.splitlines() if line.split()[2] in suites})


def _base_archive() -> Path:
    return Path(os.environ["AETHERGRAPH_CACHE"], "images", f"{_SUITE}.tar")


def _make_base_archive() -> None:
    _base_archive().parent.mkdir(exist_ok=True)
    staged = _base_archive().with_suffix(f".{os.getpid()}.tar")
    settings = _output("apt-config", "dump", "--no-empty", *_APT_SETTINGS).splitlines()
    options = [f"--aptopt={setting}" for setting in settings]
    try:
        _output("mmdebstrap", "--variant=minbase", *options, _SUITE, staged, *_apt_sources())
        staged.rename(_base_archive())
    finally:
        staged.unlink(missing_ok=True)


def _limits() -> list[str]:
    """Flags that keep this process's limits, which buildah would otherwise try to raise."""
    kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    return ["--ulimit={}={}:{}".format(name, *resource.getrlimit(n)) for name, n in kinds.items()]


class Buildah:
    """Keeps its images and containers in `directory`, as plain copies of their files."""

    def __init__(self, directory: Path) -> None:
        prefix = Path(shutil.which("buildah") or "").parent.parent
        # buildah looks for netavark only in the system's folders, and not in a conda environment.
        helpers = f"CONTAINERS_HELPER_BINARY_DIR={prefix}/lib/podman"
        self._command: list[str | Path] = [
            *("env", helpers, "buildah", "--storage-driver=vfs"),
            *(f"--root={directory}/storage", f"--runroot={directory}/run"),
        ]
        (policy := directory / "policy.json").write_text(json.dumps(_POLICY))
        self._policy = f"--signature-policy={policy}"

    def call(self, *arguments: str | Path) -> str:
        return _output(*self._command, *arguments)

    def base(self) -> str:
        """Makes an image of a minimal Debian, whose files are cached, and returns its id."""
        if not _base_archive().exists():
            _make_base_archive()
        container = self.container("scratch")
        self.call("add", container, _base_archive(), "/")
        return self.call("commit", self._policy, "--rm", container)

    def build(self, tag: str, *arguments: str | Path) -> None:
        options = "--isolation=chroot", *_limits(), "--pull=never", self._policy, f"--tag={tag}"
        self.call("build", *options, *arguments)

    def container(self, image: str, *options: str) -> str:
        """Makes one, and returns its name."""
        return self.call("from", "--pull=never", self._policy, *_limits(), *options, image)

    def run_command(self, container: str, *options: str) -> list[str | Path]:
        """What to put before a command to run it in the container, as the image's user."""
        return [*self._command, "run", "--isolation=chroot", *options, container, "--"]
