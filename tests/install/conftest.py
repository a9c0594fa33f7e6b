"""Uses what `./dev dist` makes from outside the checkout. `./dev test-dist` runs these."""

import os
from pathlib import Path

import pytest
from support import ROOT
from support.programs import output


def make(command, tmp_path_factory):
    return Path(output(ROOT / "dev", command, tmp_path_factory.mktemp("dist")).splitlines()[-1])


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return make("wheel", tmp_path_factory)


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    return make("dist", tmp_path_factory)


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    """Takes away all that `./dev exec` provides."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH")
    path = os.environ["PATH"].split(os.pathsep)
    ours = os.environ["AETHERGRAPH_CACHE"]
    monkeypatch.setenv("PATH", os.pathsep.join(p for p in path if not p.startswith(ours)))
