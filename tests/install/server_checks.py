"""The server tarball, unpacked."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support import random_graph
from support.programs import need, output, serving

import aethergraph as ag


@pytest.fixture(scope="module")
def tree(tarball, tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    output("tar", "--extract", "--strip-components=1", "--file", tarball, cwd=directory)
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


@pytest.mark.parametrize("files", ["bin/aethergraphd", "lib/libaethergraph.so", "lib/*/**/*.so"])
def test_it_takes_only_glibc_and_libgcc_from_the_host(tree, files):
    found = set(re.findall(r"(\S+) => (\S+)", output("ldd", *tree.glob(files))))
    foreign = {name.split(".")[0] for name, path in found if not path.startswith(str(tree))}
    assert foreign <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "libresolv", "librt"}
    assert any(path.startswith(str(tree)) for _, path in found)


@pytest.fixture
def command(tree, tmp_path):
    """Runs the command by a link, where PATH has no Python and the environment names another."""
    (programs := tmp_path / "programs").mkdir()
    (programs / "aethergraph").symlink_to(tree / "bin/aethergraph")
    for name in "dirname", "readlink":
        (programs / name).symlink_to(shutil.which(name))
    Path("numpy.py").write_text("raise SystemExit('this is not its own NumPy')")
    env = {"PATH": str(programs), "PYTHONHOME": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    return lambda *arguments: output("aethergraph", *arguments, env=env)


def test_the_command_works_on_files(command):
    Path("edges.csv").write_text("src,dst\nzoë,bob\nbob,cy\ncy,zoë\n")
    command("convert", "edges.csv", "graph")
    ag.Graph.from_edges(3, [0, 1, 2], [1, 2, 0]).save("numbered")
    command("reorder", "numbered", "ordered.bin")
    command("export", "graph", "exported")
    assert json.loads(command("info", "ordered.bin", "--json"))["num_edges"] == 3
    assert "bob" in command("show", "graph", "zoë")
    assert "degree" in command("stats", "graph").lower()
    assert ag.read_graph("exported").num_edges == 3


def test_the_command_backs_up_and_promotes(tree, command):
    random_graph().save("graph")
    daemon = tree / "bin/aethergraphd", "--listen=127.0.0.1:0"
    with (
        serving(*daemon, "graph") as first,
        serving(*daemon, "copy", f"--follow={first['grpc']}") as second,
    ):
        assert "wrote backup" in command("backup", first["grpc"], "backup")
        assert "is the primary" in command("promote", second["grpc"])
        assert ag.connect(second["grpc"]).add_nodes(1) == 2000
    assert ag.Graph.load("backup").num_nodes == 2000


def test_the_command_opens_nothing_of_the_toolchain(tree):
    need("strace")
    output("strace", "-fzo", "calls", "-e", "trace=%file", tree / "bin/aethergraph", "--help")
    calls = Path("calls").read_text()
    assert "_multiarray_umath" in calls
    assert os.environ["AETHERGRAPH_CACHE"] not in calls


def test_what_the_command_brings_has_its_licences(tree):
    packages = {
        line.split()[0] for line in (tree / "licenses/BUNDLED.txt").read_text().splitlines()
    }
    assert {"python", "numpy", "libopenblas", "libffi"} <= packages
    assert all(any((tree / "licenses" / package).iterdir()) for package in packages)
    assert (tree / "licenses/numpy/numpy/_core/src/highway/LICENSE").exists()
    assert "LESSER" in (tree / "licenses/libgcc/libquadmath/COPYING.LIB").read_text()


def test_what_the_dockerfile_copies_is_enough_for_its_command(tree, tmp_path):
    text = (tree / "deploy/Dockerfile").read_text()
    for source, destination in re.findall(r"^COPY (\S+) /(\S+)", text, re.MULTILINE):
        shutil.copytree(tree / source, tmp_path / destination)
    (program,), arguments = map(json.loads, re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", text, re.M))
    assert "--listen" in output(f"{tmp_path}{program}", *arguments, env={"PATH": os.defpath})
    assert "libgrpc" in (tmp_path / "opt/aethergraph/licenses/BUNDLED.txt").read_text()
