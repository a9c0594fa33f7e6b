"""The manual's examples, a section or a tutorial at a time. test_manual.py runs them."""

import base64
import dataclasses
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import ray
import torch
from reader import Reader
from support import eventually, ring
from support.manual import EXAMPLES, SECTIONS, TUTORIALS, section

import aethergraph as ag
from rigs import loopback
from rigs.certificates import Authority

ADDRESS = "127.0.0.1:50051"
ONE_RANK = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
# The figures that tutorials state only roughly: how each is printed, and the least that will do.
ROUGH_FIGURES = {
    "train-faster.md": (r"accuracy: (\S+)", 0.95),
    "scale-out.md": (r"(\d+)% of the rows", 90),
}


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    """A reader with an empty directory, and no names."""
    assert loopback.inside(), "run these through test_manual.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # Ray writes its token there, once for the whole process.
    monkeypatch.setenv("HOME", str(tmp_path.parent))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in ONE_RANK.items():
        monkeypatch.setenv(name, value)
    with Reader() as reader:
        yield reader
    ray.shutdown()
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


@pytest.fixture
def reader(newcomer):
    newcomer.take_what_the_pages_assume()
    return newcomer


@pytest.mark.parametrize(
    "part",
    [s for s in SECTIONS if s.page not in TUTORIALS and any(e.runs for e in s.examples)],
    ids=str,
)
def test_it_runs(newcomer, part):
    if part.page.name != "README.md":
        newcomer.take_what_the_pages_assume()
    newcomer.follow(*(example for example in part.examples if example.runs))


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_prints_what_it_shows(newcomer, page, capfd):
    """A `text` block has the last lines that the example before it prints."""
    everything = printed = ""
    for example in (e for e in EXAMPLES if e.page == page):
        if example.runs:
            newcomer.follow(example)
            everything += (printed := capfd.readouterr().out)
        elif example.language == "text":
            assert printed.endswith(example.code), example
    if page.name in ROUGH_FIGURES:
        pattern, least = ROUGH_FIGURES[page.name]
        assert float(re.search(pattern, everything)[1]) >= least


def test_the_readme_prints_batches(newcomer, capfd):
    newcomer.follow(*(e for e in section("README.md#at-a-glance").examples if e.runs))
    assert "Data(" in capfd.readouterr().out


def test_the_edge_from_kafka_arrives(reader):
    reader.follow(*section("ingest.md#kafka").examples)
    graph = ag.connect(ADDRESS)
    eventually(lambda: graph.has_edge(1, 2))


@pytest.mark.parametrize("secured", [False, True])
def test_grpcurl_writes_and_samples(reader, serve, monkeypatch, capfd, secured):
    example, flags = section("daemon.md#other-clients").examples[0], []
    if secured:
        Authority(Path.cwd(), "ca").sign("daemon")
        Path("tokens").write_text("abc")
        monkeypatch.setenv("AETHERGRAPH_TOKEN", "abc")
        flags = ["--tls-cert=daemon.crt", "--tls-key=daemon.key", "--token-file=tokens"]
        options = re.search("`(-cacert .*?)`", example.page.read_text())[1]
        example = dataclasses.replace(example, code=example.code.replace("-plaintext", options))
    reader.servers[ADDRESS] = serve(ring(5), *flags).address
    reader.follow(example)
    written, reply = json.loads("[" + capfd.readouterr().out.replace("}\n{", "},{") + "]")
    assert written == {"epoch": "1"}
    arrays, values = {}, np.frombuffer(base64.b64decode(reply["chunk"]), np.int64)
    for array in reply["header"]["arrays"]:
        name, size = array["name"], np.prod(np.array(array["shape"], int))
        arrays[name], values = np.split(values, [size])
    assert sorted(arrays["n_id"]) == [0, 2, 3]


def test_generated_stubs_write_and_sample(reader, serve, capfd):
    address = reader.servers[ADDRESS] = serve(ring(5, x=np.ones((5, 3), np.float32))).address
    reader.follow(*section("daemon.md#other-clients").examples[1:])
    assert sorted(json.loads(capfd.readouterr().out)) == [0, 2, 3]
    assert ag.connect(address).has_edge(0, 3)
