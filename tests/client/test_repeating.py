"""Runs that can be repeated: tags, backups of snapshots, and the nodes that have changed."""

import json
import pickle

import numpy as np
import pytest
from support import as_bytes, random_graph, run

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader


def batches(graph):
    return as_bytes(NeighborLoader(graph, [3, 2], batch_size=64, seed=1))


def churn(graph, seed, nodes):
    rng = np.random.default_rng(seed)
    graph.insert_edges(*rng.integers(nodes, size=(2, 3000)))
    graph.delete_edges(*rng.integers(nodes, size=(2, nodes)))


def test_a_tag_keeps_its_epoch_until_it_is_dropped(live):
    churn(live, 0, 5)
    before, epoch = batches(live), live.tag("run-17")
    assert (live.tag("run-17"), live.current_epoch) == (epoch, epoch)
    live.delete_nodes([1])
    live.checkpoint()
    with pytest.raises(ag.InvalidArgumentError, match="exists already"):
        live.tag("run-17")
    assert live.tags == {"run-17": epoch}
    with live.snapshot(tag="run-17") as snapshot:
        live.drop_tag("run-17")
        assert (snapshot.epoch, batches(snapshot), live.tags) == (epoch, before, {})
    for call in live.drop_tag, live.snapshot:
        with pytest.raises(ag.InvalidArgumentError, match='no tag "run-17"'):
            call("run-17")
    with pytest.raises(ag.InvalidArgumentError, match="name"):
        live.tag("")


def test_tags_share_files_and_outlast_restarts(serve, tmp_path):
    def size():
        return sum(file.stat().st_size for file in path.iterdir())

    random_graph().save(path := tmp_path / "graph")
    alone, expected = size(), {}
    for seed, name in enumerate(["a", "../b c", "ü"]):
        with ag.DynamicGraph.open(path) as graph:
            churn(graph, seed, 2000)
            graph.tag(name)
            expected[name] = batches(graph)
    assert size() < 1.3 * alone
    with ag.DynamicGraph.open(path) as graph:
        graph.delete_nodes(range(100))
        graph.checkpoint()
    assert 1.8 * alone < size() < 2.5 * alone

    daemon = serve(path)
    served, reader = ag.connect(daemon.address), ag.connect(serve(path, "--read-only").address)
    served.backup(tmp_path / "copy")
    for name, wanted in expected.items():
        copied = pickle.loads(pickle.dumps(ag.Graph.load(tmp_path / "copy", tag=name)))
        for view in served.snapshot(name), reader.snapshot(name), copied:
            assert batches(view) == wanted
    assert json.loads(run("aethergraph", "info", path, "--json").stdout)["tags"] == served.tags
    for name in expected:
        served.drop_tag(name)
    assert size() < 1.3 * alone


def test_a_backup_returns_its_epoch(live, tmp_path):
    churn(live, 0, 5)
    with live.snapshot() as snapshot:
        live.delete_nodes([0])
        assert snapshot.backup(tmp_path / "then") == snapshot.epoch
        assert live.backup(tmp_path / "now") == snapshot.epoch + 1
        assert batches(ag.Graph.load(tmp_path / "then", validation="full")) == batches(snapshot)
    assert batches(ag.DynamicGraph.open(tmp_path / "now")) == batches(live)
    with pytest.raises(ag.InvalidArgumentError, match="exists"):
        live.backup(tmp_path / "now")


def test_the_command_backs_up_a_tag(serve, tmp_path):
    daemon = serve(path := tmp_path / "graph")
    graph = ag.connect(daemon.address)
    graph.add_nodes(2)
    graph.tag("two")
    graph.add_nodes(1)
    for name, source in ("a", daemon.address), ("b", path):
        assert (
            "epoch 1" in run("aethergraph", "backup", source, tmp_path / name, "--tag=two").stdout
        )
        assert ag.Graph.load(tmp_path / name).num_nodes == 2


def test_changed_nodes_are_those_whose_rows_or_edges_changed(live):
    live.add_attribute("x", "int64")
    live.add_attribute("embedding", "float32")
    live.insert_edges([0, 1], [1, 2])
    for write, changed in (
        (lambda: live.insert_edges([0], [1]), []),
        (lambda: live.update_features("x", [3], [1]), [3]),
        (lambda: live.update_features("embedding", [3], [1]), []),
        (lambda: live.delete_edges([0], [1]), [0, 1]),
        (lambda: live.add_nodes(1), [5]),
        (lambda: live.delete_nodes([2]), [1, 2]),
    ):
        epoch = live.current_epoch
        write()
        live.checkpoint()
        assert live.changed_nodes(epoch, attributes=["x"]).tolist() == changed
    with pytest.raises(ag.InvalidArgumentError, match="not come yet"):
        live.changed_nodes(live.current_epoch + 1)


def test_changes_that_are_no_longer_known_are_an_error(tmp_path):
    with ag.DynamicGraph.open(tmp_path) as graph:
        graph.add_nodes(3)
        graph.checkpoint()
        graph.insert_edge(0, 1)
    graph = ag.DynamicGraph.open(tmp_path)
    assert graph.changed_nodes(1).tolist() == [0, 1]
    with pytest.raises(ag.StateError, match="epoch"):
        graph.changed_nodes(0)
