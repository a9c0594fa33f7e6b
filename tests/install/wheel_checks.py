"""The wheel, and pip's own build, in virtual environments."""

import hashlib
import os
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from support import ROOT
from support.manual import EXAMPLES
from support.programs import output, serving

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
MAIN_JOB = next(example.code for example in EXAMPLES if example.language == "python")

# PyPI's gRPC calls our daemon, while ours is loaded in the same process.
BESIDE_GRPCIO = """
with ag.Daemon("my-graph") as daemon, grpc.insecure_channel(daemon.address) as channel:
    assert channel.unary_unary("/aethergraph.v1.GraphService/GetSchema")(b"", timeout=30)
    assert ag.connect(daemon.address).num_edges > 20_000
"""

CORE = """
import importlib.metadata, aethergraph as ag
assert {d.name for d in importlib.metadata.distributions()} == {"aethergraph", "numpy"}
ag.Graph.from_edges(3, [0, 1], [2, 2]).save("graph")
with ag.Daemon("graph") as daemon:
    for graph in ag.Graph.load("graph"), ag.connect(daemon.address):
        sampler = ag.NeighborSampler(graph, ag.SamplingConfig([5]))
        assert sampler.sample_neighbors([2]).num_nodes == 3
print(open("/proc/self/maps").read())
"""


def install(venv, *arguments, python=sys.executable):
    if not (venv / "bin/python").exists():
        output(python, "-I", "-m", "venv", "--without-pip", venv)
    pip = sys.executable, "-I", "-m", "pip", f"--python={venv}"
    output(*pip, "install", "--no-compile", "--no-cache-dir", *arguments, timeout=1800)
    return venv / "bin"


@pytest.fixture(scope="module")
def full(wheel):
    """An environment with every extra. PyPI's torch is 6 GB, so it is kept for the next run."""
    key = hashlib.sha256(repr([sys.executable, EXTRAS]).encode()).hexdigest()[:12]
    venv = Path(os.environ["AETHERGRAPH_CACHE"], "envs", f"pypi-{key}")
    install(venv, f"{wheel}[{','.join(EXTRAS)}]", "grpcio")
    return install(venv, "--force-reinstall", "--no-deps", wheel).parent


def python311():
    """Debian 12's own if it is there, and else the one whose headers the wheel was built with."""
    ours = Path(os.environ["AETHERGRAPH_CACHE"]).glob("envs/*python311*/bin/python")
    return next(filter(Path.exists, [Path("/usr/bin/python3.11"), *ours]))


@pytest.mark.quick
@pytest.mark.parametrize("older", [False, True])
def test_the_core_and_both_programs_need_only_numpy(wheel, tmp_path, older):
    programs = install(tmp_path / "venv", wheel, python=python311() if older else sys.executable)
    mapped = output(programs / "python", "-c", CORE)
    assert ("_native.cpython-311" if older else "_native.abi3") in mapped
    assert "libgrpc" in mapped
    assert os.environ["AETHERGRAPH_TOOLCHAIN"] not in mapped
    with serving(programs / "aethergraphd", "graph", "--listen=127.0.0.1:0") as addresses:
        assert '"num_edges": 2' in output(
            programs / "aethergraph", "info", addresses["grpc"], "--json"
        )


@pytest.mark.parametrize(
    "order", ["aethergraph, grpc, torch_geometric", "torch_geometric, grpc, aethergraph"]
)
def test_the_main_job_beside_pypis_packages(full, order):
    job = f"import {order}\n{MAIN_JOB}{BESIDE_GRPCIO}"
    assert output(full / "bin/python", "-c", job).count("Data(") == 4


def test_every_module_imports_with_the_extras(full):
    script = """
import importlib, pkgutil, aethergraph, ray.data, opentelemetry.sdk.trace
import opentelemetry.exporter.otlp.proto.grpc.trace_exporter
for module in pkgutil.walk_packages(aethergraph.__path__, "aethergraph."):
    print(importlib.import_module(module.name).__name__)
"""
    package = ROOT / "client/python"
    sources = {path.relative_to(package) for path in package.rglob("*.py")}
    expected = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in sources}
    assert expected - {"aethergraph"} <= set(output(full / "bin/python", "-c", script).split())


@pytest.mark.quick
def test_it_has_type_stubs_and_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert {"aethergraph/py.typed", "aethergraph/_native.pyi"} <= set(names)
        (index,) = (name for name in names if name.endswith("licenses/BUNDLED.txt"))
        licences = zipfile.Path(archive, index).parent
        packages = {line.split()[0] for line in archive.read(index).decode().splitlines()}
        assert {"libgrpc", "nanobind", "openssl"} <= packages
        assert all((licences / f"{package}/").exists() for package in packages)
        assert "Version 3, 29 June 2007" in (licences / "libstdcxx/COPYING3").read_text()
        assert "Permission is hereby" in (licences / "cpp-httplib/LICENSE").read_text()
        assert "disclaims copyright" in (licences / "libsqlite/LICENSE").read_text()


@pytest.mark.quick
def test_no_library_looks_for_files_where_it_was_built(wheel):
    prefix = os.environ["AETHERGRAPH_TOOLCHAIN"].encode()
    with zipfile.ZipFile(wheel) as archive:
        libraries = [name for name in archive.namelist() if name.startswith("aethergraph/lib/")]
        assert any("libcrypto" in name for name in libraries)
        assert [name for name in libraries if prefix in archive.read(name)] == []


def test_pip_builds_the_last_commit(full, tmp_path):
    site = tmp_path / "site"
    install(full, "--no-deps", f"--target={site}", f"git+{ROOT.as_uri()}")
    job = f"{MAIN_JOB}\nprint(ag.__file__)"
    printed = output(full / "bin/python", "-c", job, env=os.environ | {"PYTHONPATH": str(site)})
    assert printed.count("Data(") == 4
    assert str(site) in printed
