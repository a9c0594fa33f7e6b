"""Certificates and tokens that are replaced while the daemon runs."""

import itertools
import queue
import shutil
import time

import grpc
import pytest
from support import eventually, ring
from support.copies import kill, probe, same_port, small_graph

import aethergraph as ag
from rigs import etcd as etcd_rig
from rigs.certificates import Authority
from rigs.etcd import Etcd, primary_of
from rigs.metrics import metric

SERVICE = "/aethergraph.v1.GraphService"
DIRECT = [("grpc.enable_http_proxy", 0)]
EXPIRY = "certificate_expiry_timestamp_seconds"


class Secret:
    """A folder that is updated as Kubernetes does it, by swapping the link `..data`."""

    def __init__(self, folder, **files):
        folder.mkdir()
        self.folder, self._versions = folder, itertools.count()
        self.update(**files)
        for name in files:
            (folder / name).symlink_to(f"..data/{name}")

    def update(self, **files):
        old, new = (self.folder / "..data").resolve(), self.folder / f"..{next(self._versions)}"
        new.mkdir()
        for name, content in files.items():
            (new / name).write_text(content if isinstance(content, str) else content.read_text())
        (self.folder / "..data_tmp").symlink_to(new.name)
        (self.folder / "..data_tmp").rename(self.folder / "..data")
        shutil.rmtree(old, ignore_errors=True)

    def flags(self, **files):
        return [f"--{flag.replace('_', '-')}={self.folder / name}" for flag, name in files.items()]


def issued(authority, **options):
    certificate, key = authority.sign("daemon", **options)
    return {"ca": authority.path, "crt": certificate.read_text(), "key": key.read_text()}


def admits(daemon, **credentials):
    try:
        return ag.connect(daemon.address, "tcp", timeout=2, **credentials).num_nodes > 0
    except (ag.AccessError, ag.UnavailableError, ag.DeadlineError):
        return False


def test_a_revoked_token_stops_working_even_on_an_open_stream(serve, tmp_path):
    secret = Secret(tmp_path / "secret", tokens="write old\nwrite kept\n")
    daemon = serve(ring(3), *secret.flags(token_file="tokens"))
    graph, requests, streams = ag.connect(daemon.address, token="old"), {}, {}
    with grpc.insecure_channel(daemon.address, DIRECT) as channel:
        for token in "old", "kept":
            requests[token] = queue.Queue()
            streams[token] = channel.stream_stream(f"{SERVICE}/WriteStream")(
                itertools.chain([b""], iter(requests[token].get, None)),
                timeout=20,
                metadata=[("authorization", f"Bearer {token}")],
            )
            next(streams[token])
        secret.update(tokens="write kept\nread new\n")
        assert streams["old"].code() == grpc.StatusCode.CANCELLED
        requests["kept"].put(b"")
        next(streams["kept"])
        for pending in requests.values():
            pending.put(None)
    with pytest.raises(ag.AccessError, match="does not know the token"):
        graph.neighbors(0)
    assert admits(daemon, token="new")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no token"),
        (None, "cannot open"),
        ("write 5ecret-1\nrea", "may be half-written"),
    ],
    ids=["empty", "absent", "cut off"],
)
def test_a_bad_token_file_keeps_the_last_good_one(serve, tmp_path, capfd, text, cause):
    (path := tmp_path / "tokens").write_text("write 5ecret-1\nread 5ecret-2\n")
    daemon = serve(ring(3), f"--token-file={path}")
    path.unlink() if text is None else path.write_text(text)
    eventually(lambda: metric(daemon, "credentials_stale", files="tokens") == 1)
    assert admits(daemon, token="5ecret-2")
    assert (admits(daemon), admits(daemon, token="rea")) == (False, False)
    path.write_text("write 5ecret-3")
    eventually(lambda: metric(daemon, "credentials_stale") == 0)
    assert (admits(daemon, token="5ecret-3"), admits(daemon, token="5ecret-2")) == (True, False)
    log = capfd.readouterr().err
    assert (log.count(cause), "tokens: reloaded" in log, "5ecret" in log) == (1, True, False)


def test_a_shorter_token_that_cannot_be_guessed_needs_no_newline(serve, tmp_path):
    (path := tmp_path / "tokens").write_text("a" * 64)
    daemon = serve(ring(3), f"--token-file={path}")
    path.write_text("b" * 32)
    eventually(lambda: admits(daemon, token="b" * 32))
    assert not admits(daemon, token="a" * 64)


def test_a_new_authority_takes_over_at_both_ends(serve, tmp_path):
    old, new = issued(Authority(tmp_path, "old")), issued(Authority(tmp_path, "new"))
    before = Secret(tmp_path / "before", **old)
    secret = Secret(tmp_path / "secret", **old, token="first")
    flags = secret.flags(tls_cert="crt", tls_key="key", tls_client_ca="ca", token_file="token")
    daemon = serve(ring(3), *flags)
    files = {"tls_ca": "ca", "tls_cert": "crt", "tls_key": "key"}
    current = {argument: secret.folder / name for argument, name in files.items()}
    graph = ag.connect(daemon.address, **current, token_file=secret.folder / "token")

    secret.update(**new, token="second")
    eventually(lambda: admits(daemon, **current, token="second"))
    outdated = {"tls_cert": before.folder / "crt", "tls_key": before.folder / "key"}
    assert not admits(daemon, **current | outdated, token="second")
    # A connection that is open stays, and sends the new token.
    assert graph.add_nodes(1) == 3
    # When it is lost, the next is made with the new certificates.
    kill(daemon)
    serve(tmp_path / "served-0", *flags, *same_port(daemon))
    assert graph.add_nodes(1) == 4


@pytest.mark.parametrize("fault", ["another key", "half a chain", "no authorities"])
def test_bad_certificates_keep_the_last_good_ones(serve, tmp_path, capfd, fault):
    authority = Authority(tmp_path)
    good, other = issued(authority), issued(authority)
    secret = Secret(tmp_path / "secret", **good)
    daemon = serve(ring(3), *secret.flags(tls_cert="crt", tls_key="key", tls_client_ca="ca"))
    change, cause = {
        "another key": ({"key": other["key"]}, "is not the key of"),
        "half a chain": ({"crt": good["crt"] + other["crt"][:300]}, "2 is damaged or cut off"),
        "no authorities": ({"ca": ""}, "holds no certificate"),
    }[fault]
    secret.update(**good | change)
    eventually(lambda: metric(daemon, "credentials_stale", files="tls") == 1)
    certificate, key = authority.sign("trainer")
    assert admits(daemon, tls_ca=authority.path, tls_cert=certificate, tls_key=key)
    assert not admits(daemon, tls_ca=authority.path)
    assert (probe(daemon, "/readyz"), cause in capfd.readouterr().err) == (200, True)


def test_an_expired_certificate_fails_the_probes_until_it_is_renewed(serve, tmp_path):
    authority, soon = Authority(tmp_path), int(time.time()) + 4
    secret = Secret(tmp_path / "secret", **issued(authority, until=soon))
    daemon = serve(ring(3), *secret.flags(tls_cert="crt", tls_key="key"))

    def probes():
        return [probe(daemon, path) for path in ("/livez", "/readyz", "/writez")]

    eventually(lambda: probes() == [200, 503, 401])
    assert time.time() > soon == metric(daemon, EXPIRY, flag="tls-cert")
    assert not admits(daemon, tls_ca=authority.path)
    secret.update(**issued(authority, until=soon + 3600))
    eventually(lambda: probes() == [200, 200, 200])
    assert metric(daemon, EXPIRY, flag="tls-cert") == soon + 3600
    assert admits(daemon, tls_ca=authority.path)


def test_a_follower_calls_with_its_last_good_token_and_certificate(serve, tmp_path):
    files = issued(Authority(tmp_path))
    names = {"tls_cert": "crt", "tls_key": "key", "tls_client_ca": "ca", "token_file": "tokens"}
    theirs, ours = (Secret(tmp_path / name, **files, tokens="old") for name in ("theirs", "ours"))
    primary = serve(small_graph(), *theirs.flags(**names))
    follower = serve(tmp_path / "copy", *ours.flags(**names), f"--follow={primary.address}")
    ours.update(**files | {"key": ""}, tokens="new")
    eventually(lambda: metric(follower, "credentials_stale", files="peer-tls") == 1)
    ended = metric(primary, "rpc_calls_total", method="Follow")
    theirs.update(**files, tokens="new")  # This ends the follower's call.
    eventually(lambda: metric(primary, "rpc_calls_total", method="Follow") > ended)
    tls = {f"tls_{use}": theirs.folder / name for use, name in [("ca", "ca"), ("cert", "crt")]}
    graph = ag.connect(primary.address, **tls, tls_key=theirs.folder / "key", token="new")
    graph.add_nodes(1)
    eventually(lambda: metric(follower, "store_nodes") == 51)


def test_etcd_is_called_with_renewed_certificates(serve, tmp_path):
    if reason := etcd_rig.unavailable():
        pytest.skip(reason)
    secret = Secret(tmp_path / "secret", **issued(Authority(tmp_path, "old")))
    theirs = secret.flags(cert_file="crt", key_file="key", trusted_ca_file="ca")
    ours = secret.flags(etcd_tls_cert="crt", etcd_tls_key="key", etcd_tls_ca="ca")
    with Etcd(tmp_path / "etcd", None, *theirs, "--client-cert-auth") as etcd:
        flags = f"--cluster={etcd.address}/shop", *ours
        daemon = serve(small_graph(), *flags)
        primary_of([daemon], in_sync=1)
        etcd.stop()
        until = int(time.time()) + 3600
        secret.update(**issued(Authority(tmp_path, "new"), until=until))
        etcd.start()
        # The primary can pass over a dead member only by telling etcd.
        other = serve(tmp_path / "copy", *flags)
        primary_of([daemon], in_sync=2, seconds=20)
        kill(other)
        assert ag.connect(daemon.address, timeout=20).add_nodes(1) == 50
        assert metric(daemon, EXPIRY, flag="etcd-tls-cert") == until
