"""The business's own ids, in every write, read and loader."""

import threading

import numpy as np
import pandas as pd
import pytest
import torch
from support import as_bytes, run

import aethergraph as ag
from aethergraph import External
from aethergraph.pytorch import FeatureStore, LinkNeighborLoader, NeighborLoader

RATES = ("user", "rates", "item")


def count(graph, name):
    return graph.schema.types[name].count


def test_every_read_takes_them(shop):
    ann, both = External("ann"), External(["bob", "ann"])
    for _ in range(2):
        assert shop.external_ids(shop.neighbors(ann, "rates"), "item").tolist() == [70, 90]
        assert shop.in_neighbors(External(90), "rates").tolist() == [1, 0]
        assert shop.degree(External(90), "out", "rev_rates") == 2
        assert shop.degrees(both, edge_type="rates").tolist() == [1, 2]
        assert shop.has_edges(both, External([70, 70]), "rates").tolist() == [False, True]
        assert shop.has_edge(ann, 1, "rates")
        assert shop.get_features("x", both).tolist() == [22, 11]
        assert shop.node_ids(["bob", "cy"], "user", strict=False).tolist() == [1, -1]
        assert FeatureStore(shop).get_tensor("user", "x", both).tolist() == [22, 11]
        shop.checkpoint()


def test_loaders_and_samplers_give_what_own_ids_would(shop):
    def nodes(ids):
        return as_bytes(NeighborLoader(shop, [2, 2], ("user", ids), batch_size=2, seed=1))

    def links(*ends):
        return as_bytes(LinkNeighborLoader(shop, [2], (RATES, ends), batch_size=2, seed=1))

    assert nodes(External(["bob", "ann"])) == nodes([1, 0])
    assert links(External(["bob"]), External([70])) == links([1], [0])
    sampler = ag.HeteroNeighborSampler(shop, ag.SamplingConfig([-1]))
    assert sampler.sample_neighbors("item", External(90)).n_id["user"].tolist() == [1, 0]
    assert NeighborLoader(shop, [1], "user")(External("bob"))["user"].x[0] == 22


def test_an_unknown_id_is_created_passed_over_or_refused(shop):
    cy, epoch = External(["cy"]), shop.current_epoch
    for call in (
        lambda: shop.get_features("x", cy),
        lambda: shop.neighbors(cy, "rates"),
        lambda: NeighborLoader(shop, [1], ("user", cy)),
        lambda: shop.update_features("x", cy, [1], create=False),
        lambda: shop.insert_edges(cy, [0], [1], edge_type="rates", create=False),
        lambda: shop.insert_edges(External("cy", create=False), [0], [1], edge_type="rates"),
    ):
        with pytest.raises(ag.OutOfRangeError, match=r"user.*cy"):
            call()
    assert shop.current_epoch == epoch
    shop.delete_edges(cy, External([70]), edge_type="rates")
    shop.delete_nodes(cy, node_type="user")
    assert (count(shop, "user"), shop.num_edges) == (2, 6)
    shop.update_features("x", cy, [33])
    shop.ensure_nodes(External(["ann", "di", "di"]), node_type="user")
    assert shop.external_ids(range(4), "user").tolist() == ["ann", "bob", "cy", "di"]


def test_a_failed_batch_creates_no_node_and_a_snapshot_keeps_its_own_map(shop):
    with shop.snapshot() as before:
        with pytest.raises(ag.OutOfRangeError):
            shop.insert_edges(External("cy"), [9], [1], edge_type="rates")
        assert count(shop, "user") == 2
        shop.delete_nodes(External("ann"), node_type="user")
        shop.update_features("x", External(["cy", "ann"]), [3, 4])
        shop.checkpoint()
        assert before.node_ids(["ann", "cy"], "user", strict=False).tolist() == [0, -1]
    assert shop.node_ids(["ann", "cy"], "user").tolist() == [3, 2]


def test_two_writers_of_one_new_id_make_one_node(shop):
    def write():
        for number in range(40):
            shop.insert_edges(External(f"new-{number}"), External(70), [5], edge_type="rates")

    threads = [threading.Thread(target=write) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert shop.degrees(edge_type="rates")[2:].tolist() == [2] * 40


@pytest.mark.parametrize(
    "ids",
    [[90], ["90"], (90,), 90, np.uint8([90]), torch.tensor([90]), pd.Series(["90"], index=[5])],
    ids=repr,
)
def test_ids_come_in_any_container(ids):
    graph = ag.DynamicGraph()
    graph.insert_edge(External(7), External(90))
    assert graph.degrees(External(ids), "in").tolist() == [1]


def test_bad_ids_name_their_cause(shop):
    for cause, call in {
        "neither text nor an integer": lambda: External([1.5]),
        "position 1": lambda: External(["a", None]),
        r"item.*int64": lambda: shop.ensure_nodes(External("abc"), node_type="item"),
        "1 to 65536 bytes": lambda: shop.ensure_nodes(External(""), node_type="user"),
        "Unicode": lambda: shop.ensure_nodes(External("\ud800"), node_type="user"),
        "name only nodes": lambda: shop.delete_edges_by_id(External(1), edge_type="rates"),
        "one external id": lambda: shop.neighbors(External(["ann", "bob"]), "rates"),
    }.items():
        with pytest.raises(ag.InvalidArgumentError, match=cause):
            call()


def test_an_imported_map_takes_writes_and_outlasts_reopening(tmp_path):
    (tmp_path / "edges.csv").write_text("src,dst\nann,bob\n")
    ag.convert(tmp_path / "edges.csv", path := tmp_path / "graph")
    for name in "aaron", "zoë":
        with ag.DynamicGraph.open(path) as graph:
            graph.insert_edge(External(name), External("bob"))
            graph.checkpoint()
            graph.add_nodes(1)
    graph = ag.Graph.load(path, validation="full")
    names = graph.external_ids(range(6), strict=False).tolist()
    assert names == ["ann", "bob", "aaron", None, "zoë", None]
    assert graph.in_neighbors(External("bob")).tolist() == [0, 2, 4]

    refused = run("aethergraph", "convert", tmp_path / "edges.csv", path)
    assert (refused.returncode, "--overwrite" in refused.stderr) == (1, True)
    assert ag.Graph.load(path).num_nodes == 6
    assert (
        run("aethergraph", "convert", tmp_path / "edges.csv", path, "--overwrite").returncode == 0
    )
    assert ag.Graph.load(path).num_nodes == 2


def test_a_reverse_type_stays_in_step(shop):
    def in_step():
        forward, backward = shop.edges("rates"), shop.edges("rev_rates")
        assert forward.tolist() == backward[::-1].tolist()
        return shop.get_features("time", shop.edge_ids("rev_rates"), edge_type="rev_rates").tolist()

    shop.insert_edges([1, 1], [0, 0], [4, 5], edge_type="rates")
    assert in_step() == [1, 2, 3, 4, 5]
    shop.delete_edges_by_id([3], edge_type="rates")
    shop.delete_edges_before(2, edge_type="rates")
    shop.delete_edges([0], [1], edge_type="rates")
    assert in_step() == [2, 5]
    shop.set_reverse("rates", None)
    shop.delete_edges_before(9, edge_type="rates")
    assert shop.num_edges == 2
    with pytest.raises(ag.InvalidArgumentError, match="reverse"):
        shop.set_reverse("rates", "rates")
