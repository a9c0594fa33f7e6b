"""What the first release's wheel stores, this checkout opens whole."""

import json
import os
import shutil
import sys

import pytest
import stored
from support.programs import output

import aethergraph as ag
from rigs.release import first_release


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder that the first release has filled, and what that release reads from each entry."""
    folder = tmp_path_factory.mktemp("stored")
    env = os.environ | {"PYTHONPATH": str(first_release())}
    return folder, json.loads(output(sys.executable, stored.__file__, folder, env=env))


def plain(value):
    return json.loads(stored.as_json(value))


def test_each_format_has_the_same_contents(written):
    folder, expected = written
    assert len(expected) == 17
    for name, contents in expected.items():
        assert plain(stored.read(folder / name)) == contents, name


def test_an_unmerged_log_is_replayed_and_written_on(written, tmp_path, serve):
    folder, expected = written
    path = shutil.copytree(folder / "live", tmp_path / "live")
    assert any(b"stars" in log.read_bytes() for log in path.glob("aeth-log-*"))
    daemon = serve(path)
    graph = ag.connect(daemon.address)
    with graph.transaction(key="once") as writes:  # The old log has this key, so nothing is added.
        writes.add_nodes(30, node_type="user")
    assert plain(stored.contents(graph)) == expected["live"]
    graph.insert_edges([0], [1], timestamps=[999], weights=[1], edge_type=stored.RATES)
    assert graph.current_epoch == expected["live"]["epoch"] + 1
    before = plain(stored.contents(graph))
    graph.compact()
    daemon.stop()
    assert plain(stored.read(path)) == before
