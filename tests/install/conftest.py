"""Uses what `./dev dist` makes from outside the checkout. `./dev test-dist` runs these."""

import os
from pathlib import Path

import pytest
from support import ROOT
from support.programs import output


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """The wheel and the tarball."""
    made = output(ROOT / "dev", "dist", tmp_path_factory.mktemp("dist"))
    return [Path(line) for line in made.splitlines()]


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    """Takes away all that `./dev exec` provides."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH")
    path = os.environ["PATH"].split(os.pathsep)
    ours = os.environ["AETHERGRAPH_CACHE"]
    monkeypatch.setenv("PATH", os.pathsep.join(p for p in path if not p.startswith(ours)))
