"""This checkout against the wheel of the first release. `./dev test-versions` runs these."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.programs import output, serving

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.release import daemon_in, first_release


@pytest.fixture
def daemon_of(tmp_path):
    """Starts the "old" or the "new" daemon on a fresh copy of one small graph."""
    (edges := tmp_path / "edges.txt").write_text("ann bob\nbob cy\n")

    def start(release):
        ag.convert(edges, graph := Path(tempfile.mkdtemp(dir=tmp_path)))
        program = daemon_in(first_release()) if release == "old" else shutil.which("aethergraphd")
        return serving(program, graph, "--listen=127.0.0.1:0", "--lease-seconds=2")

    return start


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_each_client_sees_the_same_from_each_daemon(daemon_of, tmp_path, transport):
    def run(client, daemon):
        env = os.environ | ({"PYTHONPATH": str(first_release())} if client == "old" else {})
        with daemon_of(daemon) as addresses:
            arguments = addresses["grpc"], transport, tmp_path / f"{client}-{daemon}"
            return output(
                sys.executable, Path(__file__).with_name("scenario.py"), *arguments, env=env
            )

    # A release may change its draws, so each daemon is compared with itself.
    assert run("new", "old") == run("old", "old")
    assert run("old", "new") == run("new", "new")


@pytest.mark.parametrize("daemon", ["old", "new"])
def test_a_daemon_that_is_older_than_its_client_says_so_and_does_nothing(daemon_of, daemon):
    output(ROOT / "dev", "bazel", "build", "//tests/versions:newer_client", timeout=3600)
    with daemon_of(daemon) as addresses:
        answers = output(ROOT / "bazel-bin/tests/versions/newer_client", addresses["grpc"])
        assert ["is older than" in line for line in answers.splitlines()] == [True, True]
        assert ag.connect(addresses["grpc"]).has_edge(0, 1)


def test_the_first_release_refuses_what_a_business_needs_and_changes_nothing(daemon_of, tmp_path):
    with daemon_of("old") as addresses:
        graph = ag.connect(addresses["grpc"])
        for call in (
            lambda: graph.insert_edge(ag.External("ann"), ag.External("di")),
            lambda: graph.delete_nodes([0]),
            lambda: graph.replace_attribute("x", np.zeros((3, 1 << 17))),
            lambda: graph.checkpoint(purge=True),
            lambda: graph.tag("run"),
            lambda: NeighborLoader(graph, [1], feature_cache="all"),
            lambda: graph.random_walks([0], 1),
            lambda: list(NeighborLoader(graph, [1], method="labor")),
            lambda: graph.snapshot(tag="run"),
            lambda: graph.snapshot().backup(tmp_path / "copy"),
            lambda: graph.degree(ag.External("ann")),
        ):
            with pytest.raises(ag.StateError, match="older than this client"):
                call()
        graph.compact()
        assert graph.backup(tmp_path / "copy") == graph.current_epoch == 0
        assert "num_edges: 2" in output("aethergraph", "info", addresses["grpc"])


def test_the_first_release_passes_text_by_or_refuses_it(daemon_of, tmp_path):
    with daemon_of("old") as addresses, pytest.raises(ag.Error, match="unknown element type 14"):
        ag.connect(addresses["grpc"]).add_attribute("title", "text")
    with daemon_of("new") as addresses:
        graph = ag.connect(addresses["grpc"])
        graph.set_features("title", ["a", "b", "c"])
        graph.set_features("y", [7, 8, 9])
        graph.backup(tmp_path / "copy")
        script = f"""
import aethergraph as ag
sampler = ag.NeighborSampler(ag.connect({addresses["grpc"]!r}), ag.SamplingConfig([1], attrs=None))
print(list(sampler.sample_neighbors([1]).attrs))
try:
    ag.Graph.load({str(tmp_path / "copy")!r})
except ag.CorruptDataError as error:
    print(error)
"""
        env = os.environ | {"PYTHONPATH": str(first_release())}
        names, refusal = output(sys.executable, "-c", script, env=env).splitlines()
    assert names == "['y']"
    assert "unknown element type 14" in refusal or "version 2 is not supported" in refusal


def test_batches_for_a_device_come_from_the_first_release_with_wide_ids(daemon_of, cpu_as_device):
    with daemon_of("old") as addresses:
        (batch,) = NeighborLoader(ag.connect(addresses["grpc"]), [1], [1], device="cpu")
        assert batch.n_id[batch.edge_index].tolist() == [[0], [1]]
