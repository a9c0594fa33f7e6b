"""The reference graph, made once and kept in ./dev's cache, in our form and in PyG's."""

import hashlib
import os
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
import torch
from numpy.typing import NDArray
from torch_geometric.data import Data

import aethergraph as ag

_GENERATOR = Path(__file__).with_name("make_graph.py")


class Workload:
    def __init__(self, scale: float) -> None:
        self.scale = scale
        version = hashlib.sha256(_GENERATOR.read_bytes()).hexdigest()[:8]
        self.directory = Path(os.environ["AETHERGRAPH_CACHE"], "workloads", f"{version}-{scale:g}")
        self.path = self.directory / "graph"
        if not self.path.exists():
            subprocess.run([sys.executable, _GENERATOR, self.directory, str(scale)], check=True)
            graph = ag.Graph.from_csr(
                self.array("offsets"), self.array("neighbors"), symmetric=True
            )
            graph.set_features("x", self.array("x"))
            graph.save(self.path)

    def array(self, name: str) -> NDArray[Any]:
        array: NDArray[Any] = np.load(self.directory / f"{name}.npy")
        return array

    def text(self, shuffled: bool) -> Path:
        """The edges as lines of "src dst": in the generator's order, by source, or in none."""
        path = self.directory / ("shuffled.txt" if shuffled else "sorted.txt")
        if not path.exists():
            dst, degrees = self.array("neighbors"), np.diff(self.array("offsets"))
            src = np.repeat(np.arange(len(degrees), dtype=dst.dtype), degrees)
            order = np.random.default_rng(0).permutation(len(dst)) if shuffled else slice(None)
            table = pyarrow.table({"src": src[order], "dst": dst[order]})
            options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
            pyarrow.csv.write_csv(table, staged := path.with_suffix(".tmp"), options)
            staged.rename(path)
        return path

    def tensor(self, name: str) -> torch.Tensor:
        array = self.array(name)
        return torch.from_numpy(array if name == "x" else array.astype(np.int64, copy=False))

    def seeds(self, count: int) -> torch.Tensor:
        return torch.from_numpy(np.resize(self.array("seeds"), count))

    @cached_property
    def edge_index(self) -> torch.Tensor:
        """Sorted by destination, which PyG can use as it is."""
        destinations = torch.repeat_interleave(self.tensor("offsets").diff())
        return torch.stack([self.tensor("neighbors"), destinations])

    @cached_property
    def data(self) -> Data:
        return Data(x=self.tensor("x"), edge_index=self.edge_index)
