"""Runs a command where the only network is loopback: `python -m rigs.loopback CMD...`.

Ray and torchrun listen on every interface, and Ray probes outside addresses to learn its own. The
command gets its own process ids too, so that whatever it starts ends with it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

_USER = [] if os.geteuid() == 0 else ["--map-root-user"]
_UNSHARE = ["unshare", *_USER, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def unavailable() -> str | None:
    """Why it cannot be done here."""
    if not shutil.which("ip") or not shutil.which("unshare"):
        return "it needs iproute2 and util-linux"
    if subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode != 0:
        return "making a network namespace needs root, or user namespaces"
    return None


def inside() -> bool:
    """Whether this process can reach nothing but loopback."""
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    return [link["ifname"] for link in links if link] == ["lo"]


def run(*command: object, **options: Any) -> subprocess.CompletedProcess[str]:
    """`options` are those of `subprocess.run`."""
    # Ray keeps its sockets here, so the path must be short.
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "GLOO_SOCKET_IFNAME": "lo",
            "RAY_ADDRESS": "local",
            "RAY_TMPDIR": scratch,
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        # The shell stays as process 1, to collect orphans.
        shell = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
        return subprocess.run(
            [*_UNSHARE, *shell, *map(str, command)], env=os.environ | settings, text=True, **options
        )


if __name__ == "__main__":
    sys.exit(unavailable() or run(*sys.argv[1:]).returncode)
