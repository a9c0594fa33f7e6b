"""Every name, argument, error class, flag and metric of the first release still works."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from support import run
from support.programs import output, serving

import aethergraph as ag
from rigs.release import daemon_in, first_release

BY_POSITION = "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"


@pytest.fixture(scope="module")
def releases():
    """What names.py finds in the first release, and in this checkout."""
    script = Path(__file__).with_name("names.py")
    return [
        json.loads(output(sys.executable, script, env=os.environ | changes))
        for changes in ({"PYTHONPATH": str(first_release())}, {})
    ]


def takes_the_same_calls(old, new):
    """New parameters need defaults, and must not move the old ones."""
    positional = [one for one in old if one[1] in BY_POSITION]
    now = {name: default for name, _, default in new}
    named = {name: default for name, kind, default in old if not kind.startswith("VAR_")}
    needed = {name for name, kind, default in new if default is None and "VAR_" not in kind}
    return (
        [name for name, *_ in positional]
        == [name for name, kind, _ in new if kind in BY_POSITION][: len(positional)]
        and all(name in now and default in (None, now[name]) for name, default in named.items())
        and needed <= named.keys()
    )


def test_each_function_class_and_member_takes_the_same_calls(releases):
    old, new = (found["parameters"] for found in releases)
    assert "aethergraph.Graph.from_edges" in old
    assert sorted(old.keys() - new.keys()) == []
    assert [name for name in old if not takes_the_same_calls(old[name], new[name])] == []


def test_each_error_has_the_same_base_classes(releases):
    old, new = (found["bases"] for found in releases)
    assert "ValueError" in old["aethergraph.InvalidArgumentError"]
    assert [name for name in old if not {*old[name]} <= {*new[name]}] == []


def test_each_flag_and_abbreviation_means_the_same(releases):
    old, new = (found["flags"] for found in releases)
    assert old["convert --label"] == "labels"
    assert [flag for flag in old if new.get(flag) != old[flag]] == []


def test_the_daemon_has_each_flag():
    old, new = (
        set(re.findall(r"--[a-z][-a-z]+", run(program, "--help").stdout))
        for program in (daemon_in(first_release()), "aethergraphd")
    )
    assert "--listen" in old
    assert old <= new


def test_the_daemon_has_each_metric(tmp_path):
    def metrics_of(program, path):
        with serving(program, path, "--listen=127.0.0.1:0", "--udp=127.0.0.1:0") as addresses:
            page = ag.connect(addresses["grpc"]).metrics().to_prometheus()
        return set(re.findall(r"# TYPE (\w+ \w+)", page))

    old = metrics_of(daemon_in(first_release()), tmp_path / "old")
    assert "aethergraph_store_epoch gauge" in old
    assert old <= metrics_of("aethergraphd", tmp_path / "new")
