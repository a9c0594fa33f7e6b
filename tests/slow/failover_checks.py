"""Three members in networks of their own, under kills, pauses, full disks and partitions."""

import os
import sys
from pathlib import Path

import pytest
from history import History, Read, Write
from support import ROOT
from support.loopback import run_on_loopback

from rigs import etcd, hosts


@pytest.mark.parametrize("seed", [1, 2])
def test_a_cluster_keeps_its_promises_under_faults(tmp_path, monkeypatch, seed):
    if reason := hosts.unavailable() or etcd.unavailable():
        pytest.skip(reason)
    command = [sys.executable, Path(__file__).with_name("faults.py"), tmp_path, f"--seed={seed}"]
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    assert "every promise held" in run_on_loopback(*command)


@pytest.mark.parametrize(
    ("applied", "calls", "complaint"),
    [
        ([5], [Write(5, 1), Write(7, 2)], "was acknowledged, but is lost"),
        ([5, 7, 5], [Write(5, 1), Write(7, 2)], "was applied twice"),
        ([7, 5], [Write(5, 1), Write(7, 2)], "was acknowledged at epoch 1"),
        ([5, 7], [Write(5, None), Write(7, None), Read(1, 7)], "two contents"),
        ([5, 7], [Write(5, None), Write(7, None), Read(2, 12), Read(1, 5)], "backwards"),
        ([5, 7], [Write(5, 1), Write(7, 2), Read(1, 5)], "backwards"),
        ([5, 9], [Write(5, 1)], "nobody wrote"),
    ],
)
def test_the_checker_finds_each_broken_promise(applied, calls, complaint):
    assert complaint in " ".join(History({"client": calls}).violations(applied))
