"""Fixtures for the Python tests, which run the real programs from PATH."""

import contextlib
import itertools
import os
from pathlib import Path

import pytest
import torch
from support import ROOT

import aethergraph as ag
from aethergraph.tracing import configure_tracing

pytest.register_assert_rewrite("support.pyg")


@pytest.fixture
def serve(tmp_path):
    """Starts a daemon on a graph or a path, and stops it after the test."""
    numbers = itertools.count()
    with contextlib.ExitStack() as daemons:

        def start(graph, *flags):
            path = graph
            if not isinstance(graph, Path):
                graph.save(path := tmp_path / f"served-{next(numbers)}")
            return daemons.enter_context(ag.Daemon(path, *flags))

        yield start


@pytest.fixture(params=["embedded", "shm", "tcp"])
def host(request, serve):
    """Gives a graph or a path back as the test should see it: in this process, or served."""

    def place(graph, validation="auto"):
        if request.param != "embedded":
            return ag.connect(serve(graph, f"--validation={validation}").address, request.param)
        return ag.Graph.load(graph, validation=validation) if isinstance(graph, Path) else graph

    return place


@pytest.fixture(params=["static", "live"])
def host_edges(request, host):
    """As `host`, and again with all the edges inserted into a live graph's delta."""

    def place(graph):
        if request.param == "static":
            return host(graph)
        nodes = range(graph.num_nodes)
        edges = [(u, v) for u in nodes for v in graph.neighbors(u)]
        live = host(graph)
        live = ag.DynamicGraph.from_graph(live) if live is graph else live
        live.delete_edges(*zip(*edges, strict=True))
        live.insert_edges(*zip(*edges, strict=True))
        return live

    return place


@pytest.fixture(params=["static", "live"])
def host_data(request, host):
    """Hosts PyG's data, and again as a live graph that gets half of its edges by writes."""

    def place(data):
        graph = ag.Graph.from_pyg(data)
        if request.param == "static":
            return host(graph)
        early, late = data.clone(), {}
        for store, (triple, info) in zip(
            early.edge_stores, graph.schema.edge_types.items(), strict=True
        ):
            half, whole = info.count // 2, store.to_dict()
            late[triple] = (
                store.edge_index[:, half:],
                {key: whole[key][half:] for key in info.attributes},
            )
            store.update({key: whole[key][:half] for key in info.attributes})
            store.edge_index = store.edge_index[:, :half]
        live = host(base := ag.Graph.from_pyg(early))
        live = ag.DynamicGraph.from_graph(live) if live is base else live
        for triple, (ends, attributes) in late.items():
            live.insert_edges(*ends, edge_type=triple, **attributes)
        return live

    return place


@pytest.fixture(params=["memory", "directory", "daemon"])
def live(request, tmp_path, serve):
    """A live graph with five nodes and no edges."""
    if request.param == "memory":
        return ag.DynamicGraph(5, arena_mb=1)
    path = tmp_path / "new"
    graph = (
        ag.DynamicGraph.open(path)
        if request.param == "directory"
        else ag.connect(serve(path).address)
    )
    assert graph.add_nodes(5) == 0
    return graph


@pytest.fixture
def cpu_as_device(monkeypatch):
    """Makes a loader with `device="cpu"` do all that it does for a GPU, but for the streams."""
    monkeypatch.setattr("aethergraph.pytorch.loader.parse_device", lambda d: d and torch.device(d))


@pytest.fixture(params=[None, "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """A loader's `device`: none, the CPU in the part of a GPU, or a GPU."""
    if request.param == "cpu":
        request.getfixturevalue("cpu_as_device")
    return request.param


@pytest.fixture
def shop(live):
    """A live graph of users with text ids, who rate items with integer ids."""
    live.add_node_type("user", ids="text")
    live.add_node_type("item", ids="int64")
    live.add_edge_type(("user", "rates", "item"), timed=True)
    live.add_edge_type(("item", "rev_rates", "user"))
    live.set_reverse("rates", "rev_rates")
    live.add_attribute("x", "int64", node_type="user")
    users, items = ag.External(["ann", "bob", "ann"]), ag.External([70, 90, 90])
    live.insert_edges(users, items, timestamps=[1, 2, 3], edge_type="rates")
    live.update_features("x", ag.External(["ann", "bob"]), [11, 22])
    return live


@pytest.fixture
def collector():
    from rigs.otlp import Collector  # The tests for a GPU run without OpenTelemetry.

    with Collector() as collector:
        yield collector
        configure_tracing(None)


@pytest.fixture
def public_data():
    path = Path(os.environ.get("AETHERGRAPH_DATA", ROOT.parent / "shared/data"))
    if not path.is_dir():
        pytest.skip("the public graphs are absent; set AETHERGRAPH_DATA to their folder")
    return path


def pytest_itemcollected(item):
    if item.path.name.endswith("_checks.py"):
        item.add_marker("slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, only a test that needs a GPU may skip."""
    report = yield
    if report.skipped and os.environ.get("CI") and "GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    """Makes the test's own folder the current one."""
    monkeypatch.chdir(tmp_path)
