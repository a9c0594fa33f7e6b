"""Kubernetes' own API server and controller manager, with no scheduler and no nodes.

They validate and admit objects, and make the pods of a StatefulSet, but nothing runs those. Use
them inside `rigs.loopback`.
"""

import contextlib
import json
import secrets
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any, Self

from . import etcd, loopback
from .certificates import Authority

_PROGRAMS = "kube-apiserver", "kube-controller-manager", "kubectl", "helm"
_CONTROLLERS = "disruption", "endpointslice", "serviceaccount", "statefulset"


def unavailable() -> str | None:
    """Why it cannot run here."""
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        return f"it needs {', '.join(missing)}, which ./dev test-slow installs"
    return loopback.unavailable() or etcd.unavailable()


class RefusedError(RuntimeError):
    """kubectl or Helm failed. The message is what it printed."""


class ControlPlane(contextlib.ExitStack):
    """Runs for a `with` block, and keeps its files and logs in `directory`."""

    def __init__(self, directory: Path) -> None:
        if not loopback.inside():
            raise RuntimeError("the API server must run in a network of loopback alone")
        super().__init__()
        self._directory = directory
        self._config = directory / "kubeconfig"

    def __enter__(self) -> Self:
        try:
            self._start_api_server()
            self._start(
                *("kube-controller-manager", f"--kubeconfig={self._config}"),
                *("--leader-elect=false", "--secure-port=0"),
                "--controllers=" + ",".join(f"{name}-controller" for name in _CONTROLLERS),
            )
        except BaseException:
            self.close()
            raise
        return self

    def kubectl(self, *arguments: str | Path, input: str = "") -> str:
        return self._call(["kubectl", f"--cache-dir={self._directory}/cache", *arguments], input)

    def helm(self, *arguments: str | Path, input: str = "") -> str:
        return self._call(["helm", *arguments], input)

    def get(self, namespace: str, kind: str) -> dict[str, Any]:
        """The objects of a kind, by their names."""
        found = json.loads(self.kubectl("get", kind, f"--namespace={namespace}", "--output=json"))
        return {item["metadata"]["name"]: item for item in found["items"]}

    def _call(self, command: list[str | Path], input: str) -> str:
        # With this flag, neither program looks for a cluster of the user's.
        command.insert(1, f"--kubeconfig={self._config}")
        result = subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)
        if result.returncode != 0:
            raise RefusedError(result.stderr)
        return result.stdout

    def _start(self, program: str, *flags: str) -> subprocess.Popen[bytes]:
        with (self._directory / f"{program}.log").open("w") as log:
            process = self.enter_context(subprocess.Popen([program, *flags], stderr=log))
        self.callback(process.kill)
        return process

    def _start_api_server(self) -> None:
        store = self.enter_context(etcd.Etcd(self._directory / "etcd"))
        authority = Authority(self._directory)
        certificate, key = authority.sign("api-server")
        address, token = etcd.free_address(), secrets.token_hex()
        (users := self._directory / "users.csv").write_text(f"{token},admin,1,system:masters\n")
        cluster = {"server": f"https://{address}", "certificate-authority": str(authority.path)}
        config = {
            "clusters": [{"name": "rig", "cluster": cluster}],
            "users": [{"name": "rig", "user": {"token": token}}],
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
            "current-context": "rig",
        }
        self._config.touch(0o600)
        self._config.write_text(json.dumps(config))
        server = self._start(
            *("kube-apiserver", f"--etcd-servers=http://{store.address}"),
            *("--bind-address=127.0.0.1", f"--secure-port={address.split(':')[1]}"),
            # It may advertise loopback only if it keeps no endpoints for itself.
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"),
            *(f"--token-auth-file={users}", "--anonymous-auth=false", "--allow-privileged"),
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer=https://{address}",
            "--service-cluster-ip-range=198.51.100.0/24",
        )
        deadline = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(RefusedError):
                self.kubectl("get", "--raw=/readyz")
                return
            time.sleep(0.5)
        raise RuntimeError(f"the API server did not start: see its log in {self._directory}")
