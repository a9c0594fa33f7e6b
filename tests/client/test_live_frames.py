"""Writes of TensorFrames and of their statistics."""

import datetime
import decimal
import zlib

import numpy as np
import pandas as pd
import pytest
import torch
import torch_frame
from support.tensor_frames import DENSE, assert_same_frame, random_frame, random_shop
from torch_frame import stype
from torch_frame.data import Dataset, StatType

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader, infer
from aethergraph.schema import NOTES_TYPE
from rigs.metrics import metric


def attributes(graph, owner="node"):
    return set(graph.schema.types[owner].attributes)


def table():
    rows = pd.DataFrame(
        {
            "age": [1.5, np.nan, 3, 4, 5],
            "empty": [np.nan] * 5,
            "city": ["Oslo", "Lima", None, "Oslo", "東京"],
            "flag": [True, False, True, True, True],
            "day": [datetime.date(2020, 1, 1 + i % 2) for i in range(5)],
            "price": [decimal.Decimal("1.10")] * 5,
            "tags": [["a"], ["a", "b"], [], ["c"], ["a"]],
            "seen": pd.date_range("2020-01-01", periods=5),
            "vector": [[0.5, 1.0]] * 5,
        }
    )
    kinds = dict.fromkeys(["city", "flag", "day", "price"], stype.categorical) | {
        "age": stype.numerical,
        "empty": stype.numerical,
        "tags": stype.multicategorical,
        "seen": stype.timestamp,
        "vector": stype.embedding,
    }
    return Dataset(rows, kinds).materialize()


def test_rows_are_written_and_survive_checkpoints(live):
    torch.manual_seed(0)
    first, later = random_frame(5, y=True), random_frame(3, y=True)
    live.set_features("tf", first)
    loader = NeighborLoader(live, [1], batch_size=10, feature_cache="all")
    assert_same_frame(next(iter(loader)).tf, first)
    before = live.snapshot()
    with live.transaction() as writes:
        writes.update_features("tf", [1, writes.add_nodes(2), 6], later)
    assert writes.epoch == before.epoch + 1
    expected = torch_frame.cat([first, later], 0)[[0, 5, 2, 3, 4, 6, 7]]
    for step in lambda: None, live.checkpoint, live.compact:
        step()
        assert_same_frame(next(iter(loader)).tf, expected)
        assert_same_frame(live.get_features("tf", range(7)), expected)
        assert_same_frame(before.get_features("tf", range(5)), first)
    assert (live.num_nodes, live.node_types) == (7, ["node"])
    live.delete_nodes([0])
    live.checkpoint(purge=True)
    assert_same_frame(next(iter(loader)).tf, expected[1:])


def test_a_new_table_is_filled_by_external_ids_and_recovered(tmp_path):
    users, orders = random_frame(2), random_frame(2, (stype.numerical, stype.multicategorical))
    names = ag.External(["ann", "bob"])
    with ag.DynamicGraph.open(tmp_path) as live, live.transaction() as writes:
        writes.add_node_type("user", ids="text")
        writes.add_edge_type(("user", "pays", "user"))
        writes.add_edge_type(("user", "rev_pays", "user"))
        writes.replace_attribute("tf", users[:0], node_type="user")
        writes.replace_attribute("order", orders[:0], edge_type="pays")
        writes.set_reverse("pays", "rev_pays")
        writes.update_features("tf", names, users)
        writes.insert_edges(names, ag.External(["bob", "ann"]), edge_type="pays", order=orders)
    with ag.DynamicGraph.open(tmp_path) as live:
        assert_same_frame(live.get_features("tf", names), users)
        assert_same_frame(live.get_features("order", [0, 1], edge_type="pays"), orders)
        live.set_reverse("pays", None)
        live.drop_attribute("order", edge_type="pays")
        assert_same_frame(live.get_features("order", [0, 1], edge_type="rev_pays"), orders)


def test_a_transaction_that_stored_the_first_frame_can_be_repeated(live):
    frame, epochs = random_frame(5, DENSE), set()
    for _ in range(2):
        with live.transaction("once") as writes:
            writes.replace_attribute("tf", frame)
            assert writes.add_nodes(1) == 5
        epochs.add(writes.epoch)
    assert (len(epochs), live.num_nodes) == (1, 6)


def test_each_batch_has_the_names_of_its_own_epoch(live):
    old, new = random_frame(5, DENSE), random_frame(5, DENSE[:2], prefix="new ")
    live.set_features("tf", old)
    loader, snapshot = NeighborLoader(live, [1], batch_size=5), live.snapshot()
    live.set_features("tf", new)
    assert attributes(live) == {"tf", "tf.numerical", "tf.categorical"}
    assert len(attributes(live, NOTES_TYPE)) == 1
    assert_same_frame(next(iter(loader)).tf, new)
    assert_same_frame(next(iter(NeighborLoader(snapshot, [1], batch_size=5))).tf, old)


def test_a_frame_is_renamed_replaced_and_dropped_whole(live):
    data = table()
    live.set_features("tf", data.tensor_frame)
    live.set_col_stats(data.col_stats)
    live.rename_attribute("tf", "rows")
    assert_same_frame(live.get_features("rows", range(5)), data.tensor_frame)
    assert live.col_stats_dict("rows")["node"].keys() == data.col_stats.keys()
    live.set_features("other", random_frame(5))
    live.set_features("other", [1] * 5)
    live.drop_attribute("rows")
    assert (attributes(live), attributes(live, NOTES_TYPE)) == ({"other"}, set())


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (random_frame(1, DENSE, prefix="other "), {}, "the numerical columns of 'tf' are"),
        (random_frame(1, DENSE[:3]), {}, r"embedding columns .* the rows have \[\]"),
        (random_frame(1, DENSE, y=True), {}, "only one of the two has 'tf.y'"),
        (random_frame(2, DENSE), {}, "tf.numerical"),
        (random_frame(1, DENSE), {"op": "add"}, "not added to"),
        (torch.ones(1, 3), {}, "tf"),
    ],
)
def test_rows_that_do_not_fit_are_refused(rows, options, message):
    live = ag.DynamicGraph(5)
    live.set_features("tf", frame := random_frame(5, DENSE))
    with pytest.raises(ag.InvalidArgumentError, match=message):
        live.update_features("tf", [0], rows, **options)
    assert_same_frame(live.get_features("tf", range(5)), frame)


def test_a_frame_whose_parts_were_changed_apart_is_an_error():
    for change, message in [
        (lambda live: live.drop_attribute("tf.numerical"), "lacks its attribute 'tf.numerical'"),
        (lambda live: live.set_features("tf.embedding", np.ones((5, 2))), "the 9 columns"),
        (
            lambda live: live.update_features("tf.sequence_numerical.lengths", [0], [[9, 9, 9]]),
            "do not fit their values",
        ),
    ]:
        (live := ag.DynamicGraph(5)).set_features("tf", random_frame(5))
        change(live)
        with pytest.raises(ag.StateError, match=message):
            list(NeighborLoader(live, [1]))
    live.set_features("x.numerical", [1] * 5)
    with pytest.raises(ag.InvalidArgumentError, match="which another attribute has"):
        live.set_features("x", random_frame(5))


def test_statistics_come_back_as_they_were(live):
    data = table()
    live.set_features("tf", data.tensor_frame)
    with pytest.raises(ag.StateError, match="has no statistics"):
        live.col_stats_dict()
    live.set_col_stats(data.col_stats)
    live.set_features("tf", data.tensor_frame)  # The columns are the same, so they stay.
    found = live.col_stats_dict()["node"]
    assert list(found) == list(data.col_stats)
    for column, stats in data.col_stats.items():
        assert list(found[column]) == list(stats)
        for kind, value in stats.items():
            if kind == StatType.YEAR_RANGE:
                value = [int(year) for year in value]
            assert repr(found[column][kind]) == repr(value)


@pytest.mark.parametrize(
    "make", [lambda: ag.DynamicGraph(5), lambda: ag.Graph.from_edges(5, [0], [1])]
)
def test_statistics_stay_when_a_frame_gains_labels(make):
    data, graph = table(), make()
    graph.set_features("tf", frame := data.tensor_frame)
    graph.set_col_stats(data.col_stats)
    frame.y = torch.arange(5)
    graph.set_features("tf", frame)
    assert graph.col_stats_dict()["node"].keys() == data.col_stats.keys()


def test_a_frame_dropped_from_both_directions_leaves_no_statistics():
    data, live = table(), ag.DynamicGraph(5)
    live.add_edge_type(("node", "back", "node"))
    live.replace_attribute("order", data.tensor_frame[:0], edge_type="to")
    live.set_col_stats(data.col_stats, "order", edge_type="to")
    live.set_reverse("to", "back")
    live.drop_attribute("order", edge_type="to")
    assert not attributes(live, ("node", "back", "node")) | attributes(live, NOTES_TYPE)


def test_a_static_graph_keeps_no_statistics_of_earlier_columns():
    data, graph = table(), ag.Graph.from_edges(5, [0], [1])
    graph.set_features("tf", data.tensor_frame)
    graph.set_col_stats(data.col_stats)
    graph.set_features("tf", random_frame(5))
    notes = graph.schema.types[NOTES_TYPE].attributes
    assert [held.shape for name, held in notes.items() if name.startswith("stats")] == [(0,)]


def test_a_frame_named_x_reaches_a_model():
    class Encoder(torch.nn.Linear):
        def forward(self, x, edge_index):
            return super().forward(x.feat_dict[stype.embedding].values)

    graph, layer = ag.Graph.from_edges(5, [0], [1]), Encoder(9, 2)
    graph.set_features("x", frame := random_frame(5, DENSE))
    assert_same_frame(graph.x, frame)
    torch.testing.assert_close(infer(graph, [layer], progress=False), layer(frame, None).detach())


def test_the_node_that_holds_notes_is_not_counted(serve):
    (graph := ag.Graph.from_edges(5, [0], [1])).set_features("tf", random_frame(5))
    assert metric(serve(graph), "store_nodes") == 5


def test_a_graph_with_a_frame_is_written_as_shards(tmp_path):
    (graph := ag.Graph.from_edges(5, [0], [1])).set_features("tf", random_frame(5))
    assert ag.write_shards(graph, tmp_path / "edges", 1).read_text() == "5 1 1\n"


def test_wrong_statistics_and_names_are_refused():
    data, live = table(), ag.DynamicGraph(5)
    live.set_features("tf", data.tensor_frame)
    for call, message in [
        (lambda: live.set_col_stats({}), "lack the column"),
        (lambda: live.set_col_stats(data.col_stats | {"age": {"MODE": 1}}), "column 'age'"),
        (lambda: live.set_col_stats(data.col_stats | {"age": {"MEAN": live}}), "cannot be stored"),
        (lambda: live.set_col_stats(data.col_stats, "x"), "no frame 'x'"),
        (lambda: live.col_names_dict("x"), r"the graph has \['tf'\]"),
        (lambda: ag.Graph.from_pyg(random_shop(), {"age": {}}), "not a type with a TensorFrame"),
    ]:
        with pytest.raises(ag.InvalidArgumentError, match=message):
            call()


@pytest.mark.parametrize(
    "stored", [b"nonsense", zlib.compress(b"[1, 2]"), zlib.compress(b'{"version": 1}')[:-3]]
)
def test_a_damaged_note_is_an_error(stored):
    (live := ag.DynamicGraph(5)).set_features("tf", random_frame(5, DENSE))
    (note,) = attributes(live, NOTES_TYPE)
    live.replace_attribute(note, [np.frombuffer(stored, np.uint8)], node_type=NOTES_TYPE)
    with pytest.raises(ag.CorruptDataError, match="damaged"):
        NeighborLoader(live, [1])
