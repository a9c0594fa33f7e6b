"""The server tarball, unpacked."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import random_graph
from support.programs import need, output, serving


@pytest.fixture(scope="module")
def tree(dist, tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    output("tar", "--extract", "--strip-components=1", "--file", dist[1], cwd=directory)
    return directory


def test_the_cpp_example_builds_with_the_hosts_compiler_and_samples(tree, monkeypatch):
    need("g++", "pkg-config")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tree / "lib/pkgconfig"))
    flags = output("pkg-config", "--cflags", "--libs", "aethergraph").split()
    headers = [f"-include{header}" for header in tree.glob("include/client/**/*.h")]
    source = tree / "examples/sample_batches.cc"
    output("g++", "-std=c++23", *headers, source, *flags, "-o", "example")
    random_graph().save("graph")
    with serving(tree / "bin/aethergraphd", "graph", "--listen=127.0.0.1:0") as addresses:
        assert re.fullmatch(r"(\d+ nodes, \d+ edges\n){2}", output("./example", addresses["grpc"]))


def test_every_released_header_is_still_includable(tree):
    need("g++")
    names = Path(__file__).with_name("released_headers.txt").read_text().split()
    Path("all.cc").write_text(
        "".join(f'#include "{name}"\n' for name in names)
        + "auto cores = aethergraph::AvailableCores() + aethergraph::MemoryLimit();\n"
    )
    output("g++", "-std=c++23", "-fsyntax-only", f"-isystem{tree}/include", "all.cc")


@pytest.mark.parametrize("name", ["bin/aethergraphd", "lib/libaethergraph.so"])
def test_it_takes_only_glibc_and_libgcc_from_the_host(tree, name):
    found = dict(re.findall(r"(\S+) => (\S+)", output("ldd", tree / name)))
    foreign = {name.split(".")[0] for name, path in found.items() if not path.startswith(str(tree))}
    assert foreign <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "libresolv", "librt"}
    assert len(found) > len(foreign)


def test_what_the_dockerfile_copies_is_enough_for_its_command(tree, tmp_path):
    text = (tree / "deploy/Dockerfile").read_text()
    for source, destination in re.findall(r"^COPY (\S+) /(\S+)", text, re.MULTILINE):
        shutil.copytree(tree / source, tmp_path / destination)
    (program,), arguments = map(json.loads, re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", text, re.M))
    assert "--listen" in output(f"{tmp_path}{program}", *arguments, env={"PATH": os.defpath})
    assert "libgrpc" in (tmp_path / "opt/aethergraph/licenses/BUNDLED.txt").read_text()
