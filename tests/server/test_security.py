"""TLS and tokens."""

import os
import pickle
import re
import socket
import struct
import sys
from pathlib import Path

import grpc
import pytest
from support import ROOT, as_bytes, failure, one_batch, random_graph, ring, run

import aethergraph as ag
from rigs.certificates import Authority
from rigs.metrics import metric

SERVICE = "aethergraph.v1.GraphService"
CALLS = re.findall(r"^  rpc (\w+)", (ROOT / "proto/graph.proto").read_text(), re.MULTILINE)
WRITES = {"Write", "WriteStream", "WriteInPieces", "Checkpoint", "AddTag", "DropTag"}
READ, WRITE = "r-5ecret", "w-5ecret=="


@pytest.fixture
def tokens(tmp_path):
    (path := tmp_path / "tokens").write_text(f"# Ours.\nread {READ}\nwrite {WRITE}\n")
    return f"--token-file={path}"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def tls(authority, *hosts):
    certificate, key = authority.sign("daemon", *hosts)
    return f"--tls-cert={certificate}", f"--tls-key={key}"


def call(address, method, token):
    """The status code and the replies, for an empty request."""
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        replies = channel.stream_stream(f"/{SERVICE}/{method}")(iter([b""]), 10, metadata)
        try:
            return "OK", list(replies)
        except grpc.RpcError as error:
            return error.code().name, []


def test_each_call_is_refused_without_its_token(serve, tokens, capfd):
    daemon = serve(ring(3), tokens, "--log-level=debug")
    assert WRITES | {"Sample", "GetSharedMemory", "ConnectRdma", "Backup"} < set(CALLS)
    refusals = {"UNAUTHENTICATED", "PERMISSION_DENIED"}
    for method in CALLS:
        for wrong in (None, "5ecret", READ[:-1], READ + "x"):
            assert call(daemon.address, method, wrong) == ("UNAUTHENTICATED", [])
        code, _ = call(daemon.address, method, READ)
        assert code == "PERMISSION_DENIED" if method in WRITES else code not in refusals
        assert call(daemon.address, method, WRITE)[0] not in refusals
    daemon.stop()
    log = capfd.readouterr().err
    assert "does not know the token" in log
    assert "5ecre" not in log


def peak_mib(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10


def refusal_of_100_mib(channel, path, token=None):
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with pytest.raises(grpc.RpcError) as error:
        channel.unary_unary(path)(bytes(100 << 20), 30, metadata)
    return error.value.code().name


@pytest.mark.parametrize("secured", [False, True], ids=["plain", "tls"])
def test_a_request_without_its_token_is_not_read(serve, tokens, authority, secured):
    daemon = serve(ring(3), tokens, *(tls(authority) if secured else ()))
    direct = [("grpc.enable_http_proxy", 0)]
    trust = grpc.ssl_channel_credentials(authority.path.read_bytes())
    with (
        grpc.secure_channel(daemon.address, trust, direct)
        if secured
        else grpc.insecure_channel(daemon.address, direct)
    ) as channel:
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", 10) == b"\x08\x01"
        before = peak_mib(daemon)
        for path, token, code in [
            (f"/{SERVICE}/Write", None, "UNAUTHENTICATED"),
            (f"/{SERVICE}/Write", READ, "PERMISSION_DENIED"),
            (f"/{SERVICE}/Sample", "wrong", "UNAUTHENTICATED"),
            (f"/{SERVICE}/WriteStream", READ, "PERMISSION_DENIED"),
            ("/aethergraph.v1.ReplicationService/GetRole", None, "UNAUTHENTICATED"),
            ("/made.Up/Name", None, "UNAUTHENTICATED"),
        ]:
            assert refusal_of_100_mib(channel, path, token) == code
            assert peak_mib(daemon) < before + 32, path
        refusal_of_100_mib(channel, f"/{SERVICE}/Write", WRITE)  # It does not parse.
        assert peak_mib(daemon) > before + 90
    for method in "Write", "Sample", "GetRole", "other":
        assert metric(daemon, "rpc_calls_total", method=method, code="UNAUTHENTICATED") == 1


def test_health_and_reflection_can_ask_for_a_token_too(serve, tokens):
    daemon = serve(ring(3), tokens, "--token-for-all")
    health = "/grpc.health.v1.Health/Check"
    before = peak_mib(daemon)
    with grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel:
        for path in health, "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":
            assert refusal_of_100_mib(channel, path) == "UNAUTHENTICATED"
        assert peak_mib(daemon) < before + 32
        token = [("authorization", f"Bearer {READ}")]
        assert channel.unary_unary(health)(b"", 10, token) == b"\x08\x01"


def test_shared_memory_needs_the_key_from_an_authorised_call(serve, tokens):
    address = serve(ring(3), tokens).address
    _, (offer,) = call(address, "GetSharedMemory", READ)
    name, key = struct.unpack("<xQxQ", offer)

    def descriptors(key):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
            peer.settimeout(10)
            peer.connect(f"\0aethergraph-{name:x}")
            peer.send(struct.pack("<Q", key))
            return socket.recv_fds(peer, 8, 1)[1]

    assert descriptors(key ^ 1) == []
    (memory,) = descriptors(key)
    os.close(memory)
    silent = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(300)]
    for peer in silent:
        peer.connect(f"\0aethergraph-{name:x}")
    assert ag.connect(address, token=READ).transport == "shm"
    for peer in silent:
        peer.close()


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_the_main_job_over_tls_with_tokens(serve, tokens, authority, transport):
    address = serve(random_graph(), tokens, *tls(authority)).address
    reader = ag.connect(address, transport, token=READ, tls_ca=authority.path)
    batches = [one_batch(graph, [5, 5], [7], seed=1) for graph in (reader, random_graph())]
    assert as_bytes(batches[:1]) == as_bytes(batches[1:])
    with pytest.raises(PermissionError, match="only for reading"):
        reader.add_nodes(1)
    writer = ag.connect(address, transport, token=WRITE, tls_ca=authority.path)
    with pickle.loads(pickle.dumps(reader)).snapshot() as before:
        writer.add_nodes(1)
        assert (pickle.loads(pickle.dumps(before)).num_nodes, reader.num_nodes) == (2000, 2001)
    assert "5ecret" not in repr(writer) + repr(vars(writer))
    with pytest.raises(ag.AccessError, match="needs a token"):
        ag.connect(address, transport, tls_ca=authority.path)
    with pytest.raises(ConnectionError, match="may need TLS"):
        ag.connect(address, transport, token=READ)


def test_a_client_checks_the_daemons_certificate(serve, authority, tmp_path):
    address = serve(ring(3), *tls(authority, "DNS:graph.test")).address
    assert ag.connect(address, tls_ca=authority.path, server_name="graph.test").num_nodes == 3
    other = Authority(tmp_path, "other").path
    for wrong in {"tls_ca": authority.path}, {"tls_ca": other, "server_name": "graph.test"}:
        with pytest.raises(ConnectionError, match=r"(?i)verif|not in peer certificate") as error:
            ag.connect(address, **wrong)
        assert "may need" not in str(error.value)


def test_client_certificates(serve, authority, tmp_path):
    address = serve(ring(3), *tls(authority), f"--tls-client-ca={authority.path}").address

    def connect(certificate=None, key=None):
        return ag.connect(address, tls_ca=authority.path, tls_cert=certificate, tls_key=key)

    assert connect(*authority.sign("trainer")).num_nodes == 3
    for identity in (), Authority(tmp_path, "other").sign("stranger"):
        with pytest.raises(ConnectionError):
            connect(*identity)


def test_the_command_line_takes_a_token_from_a_file_or_the_environment(serve, tokens, authority):
    info = "aethergraph", "info", serve(ring(3), tokens, *tls(authority)).address
    (own := authority.path.with_name("own")).write_text(f"{READ}\n")
    assert "num_nodes: 3" in run(*info, "--token-file", own, "--tls-ca", authority.path).stdout
    env = os.environ | {"AETHERGRAPH_TLS_CA": str(authority.path)}
    assert "needs a token" in run(*info, env=env).stderr
    assert "num_nodes: 3" in run(*info, env=env | {"AETHERGRAPH_TOKEN": READ}).stdout
    error = run(*info, "--token", READ, env=env).stderr
    assert ("use --token-file" in error, READ in error) == (True, False)
    assert "holds 2 tokens" in run(*info, tokens, env=env).stderr


def test_beyond_loopback_it_needs_both_tls_and_authentication(tokens, authority, tmp_path):
    wide = tmp_path / "graph", "--listen=0.0.0.0:0", "--metrics=0.0.0.0:0"
    for flags in (), (tokens,), tls(authority):
        assert "beyond loopback" in failure(*wide, *flags)
    assert not wide[0].exists()
    if run("unshare", "--net", "--map-root-user", "true").returncode != 0:
        pytest.skip("listening on all addresses is only tried in a network namespace")
    start = "import aethergraph as ag, sys; sys.exit(ag.Daemon(*sys.argv[1:]).stop())"
    alone = "unshare", "--net", "--map-root-user", sys.executable, "-c", start
    for flags in [tokens], [f"--tls-client-ca={authority.path}"]:
        assert run(*alone, *wide, *tls(authority), *flags).returncode == 0


@pytest.mark.parametrize(
    "text", ["\ufeffread abc\r\n", "  READ\tabc  ", "read: abc\r", "read=abc\n\n#x\n"]
)
def test_a_token_file_as_people_type_it(serve, tmp_path, text):
    (path := tmp_path / "tokens").write_bytes(text.encode())
    address = serve(ring(3), f"--token-file={path}").address
    assert [call(address, one, "abc")[0] for one in ("Pin", "Write")] == ["OK", "PERMISSION_DENIED"]
    assert ag.connect(address, token_file=path).num_nodes == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# None.\n", "holds no token"),
        (b"ok\nadmin 5ecret\n", "line 2: a token is ASCII, without spaces"),
        (b'write "5ecret"', "or quotes"),
        (b"reader:5ecret", 'needs "read" or "write"'),
        (b"write\n", "1 to 4096 characters"),
        pytest.param(b"t" * 4097, "1 to 4096 characters", id="long"),
        ("5ecret".encode("utf-16"), "not UTF-8"),
        (b"read 5ecret\nwrite 5ecret", "the same token"),
    ],
)
def test_a_bad_token_file_is_explained_without_its_tokens(tmp_path, content, cause):
    (path := tmp_path / "tokens").write_bytes(content)
    error = failure(tmp_path / "graph", f"--token-file={path}")
    assert cause in error
    assert "5ecret" not in error


def test_slips_neither_open_the_daemon_nor_show_tokens(tokens, tmp_path):
    for text in 'token-file = ""', "threads = 1\ntoken-file =":
        (config := tmp_path / "daemon.toml").write_text(text)
        assert "--token-file" in failure(tmp_path / "graph", "--config", config)
    assert "the name of a file" in failure(tmp_path / "graph", "--token-file", "")
    error = failure(tmp_path / "graph", "--config", tmp_path / "tokens")
    assert ("flag = value" in error, "5ecret" in error) == (True, False)


def test_bad_certificates_are_explained(authority, tmp_path):
    (certificate, key), (_, other_key) = authority.sign("one"), authority.sign("two")
    for files, cause in {
        (certificate, other_key): "two.key is not the key of",
        (key, key): "one.key holds no certificate",
        (certificate, certificate): "one.crt holds no private key",
        (tmp_path / "absent", key): "absent",
    }.items():
        assert cause in failure(tmp_path / "graph", "--tls-cert", files[0], "--tls-key", files[1])
    assert "--tls-key" in failure(tmp_path / "graph", "--tls-cert", certificate)
