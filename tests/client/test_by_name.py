"""Queries, options and the fields of batches pass between Python and the engine by name."""

import dataclasses
import pickle
import subprocess
import sys

import pytest
import torch
from support import ring

import aethergraph as ag
from aethergraph import _native
from aethergraph.pytorch import NeighborLoader
from aethergraph.subgraph import Splitter


@pytest.fixture
def visits(monkeypatch):
    """Every batch gains an edge field that Python has never heard of."""
    split = Splitter.__call__

    def with_visits(self, batch):
        epoch, fields = batch
        (ids,) = (field[4][0] for field in fields if field[2] == "e_id")
        return split(self, (epoch, [*fields, (True, 0, "visits", False, (ids + 10, "int64"))]))

    monkeypatch.setattr(Splitter, "__call__", with_visits)


def test_an_unknown_field_reaches_the_user(visits):
    graph, config = ring(3), ag.SamplingConfig([1])
    assert ag.NeighborSampler(graph, config).sample_neighbors([2]).extra["visits"].tolist() == [11]
    typed = ag.HeteroNeighborSampler(graph, config).sample_neighbors("node", [2])
    assert typed.extra["node", "to", "node"]["visits"].tolist() == [11]
    for transform in None, lambda output: output:
        (batch,) = NeighborLoader(graph, [1], [2], transform_sampler_output=transform)
        assert torch.equal(batch.visits, torch.tensor([11]))


def test_a_name_that_the_engine_lacks_is_never_dropped():
    source = ring(3)._source
    with pytest.raises(TypeError, match='no field "colour"'):
        _native.SamplingOptions(fanouts=[[1]], time={"attribute": "t", "colour": 1})
    with pytest.raises(TypeError, match="node cannot be"):
        source.read("neighbors", node="seven")
    with pytest.raises(ValueError, match='no query or write "walks"'):
        source.read("walks")


def test_a_loader_takes_every_field_of_the_config():
    for field in dataclasses.fields(ag.SamplingConfig)[1:]:
        loader = NeighborLoader(ring(3), [1], **{field.name: field.default})
        assert getattr(loader._config, field.name) == field.default


def test_a_schema_pickles_after_it_has_resolved_a_name():
    schema = ring(3).schema
    assert schema.find(_native.Kind.EDGE, "to").count == 3
    assert pickle.loads(pickle.dumps(schema)) == schema


def test_from_pyg_does_not_import_the_loaders():
    code = (
        "import sys, aethergraph as ag; from torch_geometric.data import Data\n"
        "assert ag.Graph.from_pyg(Data(num_nodes=2)).num_nodes == 2\n"
        "assert 'aethergraph.pytorch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
