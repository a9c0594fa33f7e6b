"""RelBench's loops learn from a daemon as from PyG's loader, and reach for no network."""

import re
import sys

import pytest
from support import ROOT
from support.loopback import run_on_loopback

pytestmark = pytest.mark.slow

# Python's own sockets and look-ups end the run. The daemon's connection is native, so it passes.
OFFLINE = """
import os, runpy, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("it used the network:", arguments, flush=True)
        os._exit(1)
sys.addaudithook(refuse)
runpy.run_path("relational.py", run_name="__main__")
"""


def test_relbenchs_loops_on_movielens(public_data):
    arguments = public_data.resolve() / "movielens-small", "--seeds=1", "--steps=15"
    output = run_on_loopback(sys.executable, "-c", OFFLINE, *arguments, cwd=ROOT / "examples")
    ours, theirs = map(float, re.findall(r"AUC (\S+)", output))
    assert ours > 0.65
    assert abs(ours - theirs) < 0.03
    # Ten random movies score about 0.005.
    assert min(map(float, re.findall(r"MAP@10 (\S+)", output))) > 0.02
