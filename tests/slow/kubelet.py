"""Stands in for the kubelet and the cluster's DNS: each pod is a process on 127.0.1.N."""

import contextlib
import subprocess

from support import eventually
from support.chart import mount, probe
from support.programs import output


class Kubelet(contextlib.ExitStack):
    """Needs a mount namespace of its own, as in `rigs.loopback`, because it covers /etc/hosts.

    Attributes:
        secrets: The keys and texts of each Secret, by its name.
    """

    def __init__(self, directory, secrets):
        super().__init__()
        self.secrets = secrets
        self._directory = directory
        self._pods, self._ips, self._processes = {}, {}, {}
        # The resolver gets no server of the host's to ask.
        for name in "hosts", "resolv.conf":
            (directory / name).touch()
            self._bind(directory / name, f"/etc/{name}")

    def volume(self, name):
        """The folder of a pod's own volume, or of a claim that pods share."""
        (folder := self._directory / name / "data").mkdir(parents=True, exist_ok=True)
        return folder

    def start(self, pods):
        """Starts those of the pods that are not running."""
        self._pods = pods
        for name in pods:
            self._ips.setdefault(name, f"127.0.1.{len(self._ips) + 1}")
        (self._directory / "hosts").write_text("".join(map(self._record, pods.values())))
        for name in pods.keys() - self._processes.keys():
            self._start(name)

    def run(self, pods):
        """As `start`, and waits until all are ready."""
        self.start(pods)
        for name in pods:
            eventually(lambda name=name: self._is_ready(name), 60, ignoring=ConnectionError)

    def kill(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def _bind(self, source, place):
        output("mount", "--bind", "--read-only", source, place)
        self.callback(output, "umount", place)

    def _record(self, pod):
        spec, metadata = pod["spec"], pod["metadata"]
        host = f"{spec['hostname']}.{spec['subdomain']}.{metadata['namespace']}.svc"
        return f"{self._ips[metadata['name']]} {host}\n"

    def _start(self, name):
        spec, root = self._pods[name]["spec"], self._directory / name
        for volume in spec["volumes"]:
            if (claim := volume.get("persistentVolumeClaim", {})).get("readOnly"):
                self._bind(self.volume(claim["claimName"]), self.volume(name))
        command = mount(spec, root, self.secrets, name)
        command = [word.replace("0.0.0.0", self._ips[name]) for word in command]
        self._processes[name] = self.enter_context(subprocess.Popen(command))
        self.callback(self._processes[name].kill)

    def _is_ready(self, name):
        assert self._processes[name].poll() is None, f"{name} has exited"
        spec = self._pods[name]["spec"]
        ports = spec["containers"][0]["ports"]
        addresses = {port["name"]: f"{self._ips[name]}:{port['containerPort']}" for port in ports}
        return all(
            probe(spec, f"{kind}Probe", addresses) == 200 for kind in ("liveness", "readiness")
        )
