"""The unit, by systemd's own analysis and by tracing the daemon that it would start."""

import os
import re
import shutil
import socket

import pytest
from support import ROOT, eventually, one_batch, random_graph, run
from support.programs import need, output, serving

import aethergraph as ag
from rigs import veth
from rigs.certificates import Authority

SYSTEMD = ROOT / "deploy/systemd"
UNIT = "aethergraph.service"
TOKEN = "0123456789abcdef0123456789abcdef"


@pytest.fixture
def install(tmp_path):
    """Copies a file of deploy/systemd, with paths in the test's directory and free ports."""

    def copy(name, folder="."):
        text = (SYSTEMD / name).read_text()
        text = text.replace("/opt/aethergraph/bin/aethergraphd", shutil.which("aethergraphd"))
        text = re.sub(r"/(etc|var/lib)/aethergraph\b", str(tmp_path), text)
        (tmp_path / folder).mkdir(exist_ok=True)
        (path := tmp_path / folder / name).write_text(re.sub(r':\d+"', ':0"', text))
        return path

    return copy


def settings(key, *files):
    return [v for file in files for v in re.findall(rf"^{key}=(.*)", file.read_text(), re.M)]


def system_calls(names):
    calls = {name for name in names if not name.startswith("@")}
    for group in set(names) - calls:
        listing = output("systemd-analyze", "syscall-filter", group)
        calls |= system_calls(re.findall(r"^ +([@\w-]+)$", listing, re.M))
    return calls


def refused(trace, *files):
    """What the daemon did, by strace's account, that the sandbox of these files would not allow."""
    eventually(lambda: f"{trace.read_text().split()[0]} +++ exited" in squeezed(trace))
    allowed = set(" ".join(settings("RestrictAddressFamilies", *files)).split())
    for line in settings("SystemCallFilter", *files):
        calls = system_calls(line.removeprefix("~").split())
        allowed = allowed - calls if line.startswith("~") else allowed | calls
    text = squeezed(trace)
    used = set(re.findall(r"^\d+ (\w+)\(", text, re.M) + re.findall(r" socket\((\w+)", text))
    assert {"execve", "AF_UNIX"} <= used
    executable = re.findall(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", text)
    return used - allowed | set(executable)


def squeezed(trace):
    return re.sub(" +", " ", trace.read_text())


def traced(trace):
    return "strace", "--daemonize", "--follow-forks", f"--output={trace}"


@pytest.mark.parametrize(
    ("drop_ins", "exposure"), [([], 15), (["rdma.conf"], 20), (["rdma.conf", "xdp.conf"], 25)]
)
def test_systemd_accepts_the_unit_and_finds_it_hardened(install, drop_ins, exposure):
    need("systemd-analyze")
    unit = install(UNIT)
    for name in drop_ins:
        install(name, f"{UNIT}.d")
    result = run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert (result.returncode, result.stderr) == (0, "")  # An unknown key is only a warning.
    output("systemd-analyze", "security", "--offline=yes", f"--threshold={exposure}", unit)


def test_the_daemon_notifies_and_stays_within_the_sandbox(install, tmp_path):
    need("systemd-analyze", "strace")
    unit, trace = install(UNIT), tmp_path / "trace"
    install("aethergraph.toml")
    random_graph().save(tmp_path / "graph")
    (command,) = settings("ExecStart", unit)
    try:
        ag.Graph.load(tmp_path / "graph", "io_uring")
    except ag.StateError as error:
        pytest.skip(str(error))

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(20)
        env = os.environ | {"NOTIFY_SOCKET": manager.getsockname()}
        flags = "--storage=io_uring", "--udp=127.0.0.1:0"
        with serving(*traced(trace), *command.split(), *flags, env=env) as addresses:
            assert b"READY=1" in manager.recv(4096).split()
            graph = ag.connect(addresses["grpc"], "shm")
            assert len(one_batch(graph, [10, 10], range(100)).x) > 100
            graph.add_nodes(1)
            graph.checkpoint()
        assert b"STOPPING=1" in manager.recv(4096).split()
    assert settings("Type", unit) == ["notify"]
    assert all(call in trace.read_text() for call in ("io_uring_enter", "memfd_create"))
    assert not refused(trace, unit)


def test_xdp_needs_its_drop_in_and_no_more(install, tmp_path):
    need("systemd-analyze", "strace", "setpriv")
    if reason := veth.unavailable():
        pytest.skip(f"AF_XDP: {reason}")
    unit, drop_in, trace = install(UNIT), install("xdp.conf"), tmp_path / "trace"
    (granted,) = settings("AmbientCapabilities", drop_in)
    assert settings("CapabilityBoundingSet", drop_in) == [granted]
    held = granted.lower().replace(" ", "").replace("cap_", ",+")
    alone = "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
    daemon = "aethergraphd", "--config", install("aethergraph.toml"), "--xdp=lo:0"
    limited = "setpriv", f"--bounding-set=-all{held}", "--inh-caps=-all"
    with serving(*alone, *limited, *traced(trace), *daemon) as addresses:
        assert "xdp" in addresses
    assert not refused(trace, unit, drop_in)
    assert {"bpf", "AF_XDP"} <= refused(trace, unit)


def test_the_settings_that_the_example_comments_out(install, tmp_path):
    config = install("aethergraph.toml")
    config.write_text(re.sub(r"^#(?=\S)", "", config.read_text(), flags=re.M))
    (authority := Authority(tmp_path)).sign("tls")
    (tmp_path / "tokens").write_text(f"read {TOKEN}\n")
    random_graph().save(tmp_path / "graph")
    with serving("aethergraphd", "--config", config) as addresses:
        assert ag.connect(addresses["grpc"], tls_ca=authority.path, token=TOKEN).num_nodes == 2000
        with pytest.raises(ag.AccessError):
            ag.connect(addresses["grpc"], tls_ca=authority.path)
