"""Real verbs without a card: Soft-RoCE, in the virtual machine that `rdma-vm` boots."""

import os
import shutil
from pathlib import Path

DEVICE = "rxe0"


def unavailable() -> str | None:
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    for tool in "qemu-system-x86_64", "busybox", "cpio", "depmod", "rdma", "apt-get":
        if not shutil.which(tool, path=path):
            return f"its virtual machine needs {tool}; docs/rdma.md lists the packages"
    return None


def command(*inner: object, seconds: int) -> list[str]:
    """Runs `inner` there, with the variables that `./dev exec` has set."""
    kept = [
        f"{name}={value}"
        for name, value in os.environ.items()
        if name.startswith(("PYTHON", "AETHERGRAPH_")) or name == "CI"
    ]
    settings = f"RDMA_VM_TIMEOUT={seconds}", "RDMA_VM_MEMORY=4G"
    script = Path(__file__).with_name("rdma-vm")
    return ["env", *settings, str(script), "env", *kept, *map(str, inner)]
