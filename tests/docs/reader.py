"""Follows examples as a reader would, who has the files, names and servers that they assume."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch
from support import ROOT
from support.manual import PYTHON, section
from torch_geometric.data import Data

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.kafka import MockCluster
from rigs.otlp import Collector

_ADDRESSES = re.compile(
    r"(?<!--listen )(?P<daemon>(127\.0\.0\.1|graph-\d):50051)"
    r"|(?P<kafka>kafka-\d:9092(,kafka-\d:9092)*)"
    r"|(?P<collector>127\.0\.0\.1:4317)"
    r"|(?P<own_host>graph\.example)"
)

# A daemon stays in the background once it is ready, as it would in another terminal.
_PRELUDE = """
aethergraphd() {
  exec {said}< <(exec aethergraphd "$@")
  echo $! >>"$DAEMONS"
  read -r -u $said
}
"""


def _data(nodes=200):
    """Each node has edges to the five that follow its successor."""
    src = torch.arange(nodes).repeat_interleave(5)
    dst = (src + torch.arange(2, 7).repeat(nodes)) % nodes
    y = torch.arange(nodes) % 3
    return Data(torch.randn(nodes, 16), torch.stack([src, dst]), y=y, train_mask=y > 0)


def _kill_child_daemons(spared):
    """A tutorial that fails halfway leaves its daemons running."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if child not in spared and child.name() == "aethergraphd":
                child.kill()


class Reader(contextlib.ExitStack):
    """Works in the current directory, and stops what it started on leaving its `with` block.

    Attributes:
        servers: The address that stands in for each of the manual's, which starts when it is met.
    """

    def __init__(self):
        super().__init__()
        self.servers, self._names = {}, {}
        self._daemons = Path("daemons.pid").resolve()
        self._daemons.touch()
        self.callback(_kill_child_daemons, spared=psutil.Process().children())

    def take_what_the_pages_assume(self):
        data = _data()
        graph, ids = ag.Graph.from_pyg(data), torch.arange(0, data.num_nodes, 2)
        self.follow(*section("python.md#python").examples)
        self._names |= {"data": data, "graph": graph, "ids": ids, "epoch": 0}
        self._names["loader"] = NeighborLoader(graph, [15, 10], batch_size=64)

        graph.save("my-graph")
        edges = pd.DataFrame(data.edge_index.T.numpy(), columns=["src", "dst"])
        edges.to_csv("edges.csv", index=False)
        edges.assign(time=edges.index).to_parquet("log.parquet")
        users = pd.DataFrame({"id": range(data.num_nodes), "age": 30})
        for folder, table in ("edges", edges), ("users", users):
            Path(folder).mkdir()
            table.to_csv(f"{folder}/part-00000.csv.gz", index=False)
        np.save("x.npy", data.x.numpy())
        np.savetxt("y.csv", data.y.numpy(), "%d")
        Path("follows.csv").write_text("src,dst\nann,bob\nbob,cy\n")
        shutil.copytree(ROOT / "proto", "proto")

    def follow(self, *examples):
        """Python's examples share their names."""
        for example in examples:
            code = _ADDRESSES.sub(self._stand_in, example.code)
            if example.language in PYTHON:
                # Padded, so that a traceback shows the page's own lines.
                self._python(compile("\n" * (example.line - 1) + code, example.page, "exec"))
            else:
                self._shell(code)

    def _python(self, code):
        old = self._names.get("loader")
        exec(code, self._names)
        # A loader does little until it is read, and some examples end before that.
        loader = self._names.get("loader")
        if loader is not old and "batch" not in code.co_names:
            assert next(iter(loader)).num_nodes > 0

    def _shell(self, code):
        self.callback(self._stop_daemons)
        command = ["bash", "-euo", "pipefail", "-c", _PRELUDE + code]
        env = os.environ | {"DAEMONS": str(self._daemons)}
        subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=True, timeout=120)

    def _stop_daemons(self):
        pids, ended = self._daemons.read_text().split(), []
        self._daemons.write_text("")
        for pid in map(int, pids):
            try:
                (daemon := psutil.Process(pid)).terminate()
                daemon.wait(30)
            except psutil.NoSuchProcess:
                ended.append(pid)
        assert not ended, "a daemon ended by itself"

    def _stand_in(self, match):
        # The brokers are one cluster.
        name = "kafka" if match["kafka"] else match[0]
        if name not in self.servers:
            self.servers[name] = self._start(match.lastgroup)
        return self.servers[name]

    def _start(self, kind):
        match kind:
            case "daemon":
                ag.Graph.from_pyg(_data()).save(path := f"served-{len(self.servers)}")
                return self.enter_context(ag.Daemon(path)).address
            case "kafka":
                cluster = self.enter_context(MockCluster())
                cluster.create("edges")
                return cluster.address
            case "collector":
                collector = self.enter_context(Collector())
                self.callback(ag.tracing.configure_tracing, None)
                return collector.address
            case "own_host":
                return "127.0.0.1"
