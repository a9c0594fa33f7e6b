"""Names are users' text: they hold no control characters, and none reaches a terminal."""

import shutil

import pytest
from support import ROOT, ring, run

import aethergraph as ag

# The first release stored these two, one in the manifest and one in the log.
STORED = ROOT / "tests/golden/control-names-v1"
STORED_TYPE, STORED_ATTRIBUTE = "us\x9ber", "a\u202eb"


@pytest.mark.parametrize("control", ["\x1b", "\x85", "\x9b", "\u2028", "\u202e", "\u2066"])
def test_a_new_name_may_hold_no_control_character(serve, tmp_path, control):
    name = f"a{control}b"
    (edges := tmp_path / "edges.csv").write_text(f'src,relation,dst\n0,"{name}",1\n')
    makers = [
        lambda: ring(2).set_features(name, [1, 2]),
        lambda: ag.HeteroGraph.from_edge_arrays({name: 1}, {}),
        lambda: ag.HeteroGraph.from_edge_arrays({"a": 1}, {("a", name, "a"): ([], [])}),
        lambda: ag.read_graph(edges),
    ]
    for live in ag.DynamicGraph(2), ag.connect(serve(ring(2)).address):
        makers += [
            lambda live=live: live.add_attribute(name, "int8"),
            lambda live=live: live.add_node_type(name),
            lambda live=live: live.add_edge_type(("node", name, "node")),
        ]
    for make in makers:
        with pytest.raises(ValueError, match="control characters") as caught:
            make()
        assert control not in str(caught.value)


def test_names_in_any_script_are_fine():
    graph = ag.DynamicGraph(1)
    for name in "größe", "שם\u200f", "می\u200cرود", "名前":
        graph.add_attribute(name, "int8")
        assert graph.get_features(name, [0]).tolist() == [0]


def test_stored_control_characters_still_open_and_are_shown_escaped(tmp_path):
    path = shutil.copytree(STORED, tmp_path / "graph")
    with ag.DynamicGraph.open(path) as graph:
        graph.update_features(STORED_ATTRIBUTE, [0], [5], node_type=STORED_TYPE)
        graph.checkpoint()
    assert ag.Graph.load(path).get_features(STORED_ATTRIBUTE, [0, 1]).tolist() == [5, 7]
    shown = run("aethergraph", "info", STORED).stdout
    assert r"node type us\x9ber: 2" in shown
    assert r"a\u202eb: int8" in shown
    assert run("aethergraph", "info", "--json", STORED).stdout.isascii()
