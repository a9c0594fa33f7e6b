"""The image of deploy/Dockerfile, built by buildah from the tarball, on a base from mmdebstrap."""

import contextlib
import json
import shutil
import subprocess

import psutil
import pytest
from support import ROOT, random_graph, run
from support.programs import output

import aethergraph as ag
from rigs import image

USER = 10001


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """It has the image `aethergraph`, and a container of it named `pod`."""
    if reason := image.unavailable():
        pytest.skip(reason)
    tree, storage = tmp_path_factory.mktemp("server"), tmp_path_factory.mktemp("images")
    _, tarball = output(ROOT / "dev", "dist", tmp_path_factory.mktemp("dist")).splitlines()
    output("tar", "--extract", "--strip-components=1", "--file", tarball, cwd=tree)
    tool = image.Buildah(storage)
    base = f"--build-arg=BASE={tool.base()}"
    tool.build("aethergraph", base, f"--file={tree}/deploy/Dockerfile", tree)
    tool.container("aethergraph", "--name=pod")
    yield tool
    shutil.rmtree(storage)


@pytest.fixture
def inside(buildah, tmp_path):
    """What runs a command in the image, with `tmp_path` as its volume, which has a graph."""
    random_graph().save(tmp_path / "graph")
    output("chown", "--recursive", f"{USER}:{USER}", tmp_path)
    return buildah.run_command("pod", f"--volume={tmp_path}:/var/lib/aethergraph")


@pytest.fixture
def config(buildah):
    return json.loads(buildah.call("inspect", "--type=image", "aethergraph"))["OCIv1"]["config"]


@contextlib.contextmanager
def serving(*command):
    """Gives the daemon's address. It signals the daemon itself, which buildah would only kill."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as runner:
        words = runner.stdout.readline().split()
        assert words[:1] == ["ready"]
        daemon = psutil.Process(runner.pid).children(recursive=True)[-1]
        try:
            assert (daemon.name(), daemon.uids().effective) == ("aethergraphd", USER)
            yield words[1].removeprefix("grpc=")
        finally:
            daemon.terminate()
    assert runner.returncode == 0


def test_it_has_no_other_python_and_its_user_cannot_change_it(inside, config):
    assert "--listen" in output(*inside, *config["Entrypoint"], *config["Cmd"])
    assert output(*inside, "id", "--user") == f"{USER}\n"
    assert output(*inside, "sh", "-c", "command -v python python3 || echo none") == "none\n"
    assert "Permission denied" in run(*inside, "touch", "/opt/aethergraph/bin/aethergraphd").stderr


def test_the_daemon_serves_and_the_command_looks_after_it(inside, config, tmp_path):
    daemon = *inside, *config["Entrypoint"], "--listen=127.0.0.1:0"
    with (
        serving(*daemon, "/var/lib/aethergraph/graph") as first,
        serving(*daemon, "/var/lib/aethergraph/copy", f"--follow={first}") as second,
    ):
        assert ag.connect(first).add_nodes(1) == 2000
        command = *inside, "aethergraph"
        assert json.loads(output(*command, "info", first, "--json"))["num_nodes"] == 2001
        output(*command, "backup", "/var/lib/aethergraph/graph", "/var/lib/aethergraph/backup")
        assert "is the primary" in output(*command, "promote", second)
        assert ag.connect(second).add_nodes(1) == 2001
    assert ag.Graph.load(tmp_path / "backup").num_nodes == 2001
    assert (tmp_path / "backup").stat().st_uid == USER
