"""The daemon among IPv6 and proxies."""

import socket
import sys

import pytest
from support.copies import caught_up, small_graph
from support.loopback import run_on_loopback

import aethergraph as ag
from aethergraph import tracing
from rigs import etcd as etcd_rig
from rigs.etcd import Etcd, primary_of

BOTH_FAMILIES = """
import sys
from http.client import HTTPConnection
from pathlib import Path

import aethergraph as ag

Path("/proc/sys/net/ipv6/bindv6only").write_text(sys.argv[2])  # Of this namespace alone.
with ag.Daemon(sys.argv[1], "--insecure", "--listen=[::]:0", "--metrics=[::]:0") as daemon:
    for host in "127.0.0.1", "[::1]":
        probe = HTTPConnection(daemon.addresses["metrics"].replace("[::]", host), timeout=10)
        probe.request("GET", "/readyz")
        graph = ag.connect(daemon.addresses["grpc"].replace("[::]", host))
        print(probe.getresponse().status, graph.num_nodes)
"""


@pytest.mark.parametrize("ipv6_only_by_default", [0, 1])
def test_the_ipv6_wildcard_takes_ipv4_too(tmp_path, ipv6_only_by_default):
    command = sys.executable, "-c", BOTH_FAMILIES, tmp_path / "graph", ipv6_only_by_default
    assert run_on_loopback(*command).splitlines() == ["200 0", "200 0"]


@pytest.fixture
def proxy_was_called(monkeypatch):
    """Names a proxy in the given variables, and returns a check of whether anyone connected."""
    for name in "no_proxy", "no_grpc_proxy", "grpc_proxy", "https_proxy", "http_proxy":
        monkeypatch.delenv(name, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)

        def called():
            try:
                proxy.accept()[0].close()
            except BlockingIOError:
                return False
            return True

        def name_in(*variables):
            for name in variables:
                monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
            return called

        yield name_in


@pytest.mark.parametrize("variable", ["http_proxy", "https_proxy", "grpc_proxy"])
def test_spans_bypass_a_proxy(serve, collector, proxy_was_called, variable):
    called = proxy_was_called(variable)
    assert serve(small_graph(), "--otlp", collector.address).stop() == 0
    assert not called()
    assert collector.named("load")


def test_pythons_spans_bypass_a_proxy(collector, proxy_was_called):
    called = proxy_was_called("http_proxy", "https_proxy", "grpc_proxy")
    tracing.configure_tracing(collector.address)
    tracing.span("direct").end()
    tracing.configure_tracing(None)
    assert not called()
    assert collector.named("direct")


def test_calls_to_peers_and_etcd_bypass_a_proxy(serve, tmp_path, proxy_was_called):
    if reason := etcd_rig.unavailable():
        pytest.skip(reason)
    with Etcd(tmp_path / "etcd") as etcd:
        called = proxy_was_called("http_proxy", "https_proxy", "grpc_proxy")
        flag = f"--cluster={etcd.address}/shop"
        members = [serve(small_graph(), flag), serve(tmp_path / "copy", flag)]
        ag.connect(primary_of(members, in_sync=2).address).add_nodes(1)
        caught_up(members[1], members[0])
        for member in reversed(members):
            member.stop()
    assert not called()
