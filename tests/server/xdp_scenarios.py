"""Events by --xdp, across a veth pair. test_xdp.py runs these."""

import ctypes
import mmap
import os
import re
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from support import eventually, global_edges, one_batch, run
from support.events import (
    KEY,
    assert_same_graph,
    await_events,
    datagram,
    insert,
    nodes_only,
    send,
    ucsocial,
)

import aethergraph as ag
from rigs.metrics import dropped, metric
from rigs.veth import INTERFACE, QUEUES, RECEIVER, RECEIVER6, VethPair, ip

# From <linux/if_xdp.h>. The rings are those to receive, fill and complete.
AF_XDP, SOL_XDP, XDP_UMEM_REG, XDP_RINGS = 44, 283, 4, (2, 5, 6)
PORT = 7000
XDP = f"--xdp={INTERFACE}:{PORT}"
ADDRESSES = f"{RECEIVER}:{PORT}", f"[{RECEIVER6}]:{PORT}"


@pytest.fixture(scope="module", autouse=True)
def veth():
    return VethPair()


@pytest.fixture
def path(tmp_path):
    return nodes_only(tmp_path / "graph", 100, dim=1000)


def received(daemon, queue):
    return metric(daemon, "ingest_received_total", source="xdp", queue=str(queue))


def attached():
    return "prog/xdp" in ip(f"link show {INTERFACE}")


def start_up_error(path, *wrapper, flags=(XDP, "--insecure")):
    result = run(*wrapper, "aethergraphd", path, "--listen=127.0.0.1:0", *flags)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


@pytest.mark.parametrize("flags", [[], ["--xdp-busy-poll"]])
def test_events_from_every_queue_appear_in_batches(veth, serve, path, capfd, flags):
    daemon = serve(path, XDP, "--insecure", *flags)
    assert capfd.readouterr().err.count("in native mode, copying, on core") == QUEUES
    assert daemon.addresses["xdp"] == f"{INTERFACE}:{PORT}"
    with veth.sending():
        for node in range(60):  # A flow each.
            with ag.EventSender(ADDRESSES[node % 2]) as sender:
                sender.insert_edges([node], [99])
    await_events(daemon, 60)
    batch = one_batch(ag.connect(daemon.address), [-1], [99])
    assert global_edges(batch) == [(node, 99) for node in range(60)]
    assert all(received(daemon, queue) > 0 for queue in range(QUEUES))
    assert received(daemon, "socket") == 0
    threads = [int(task.name) for task in Path(f"/proc/{daemon.process.pid}/task").iterdir()]
    assert sum(len(os.sched_getaffinity(thread)) == 1 for thread in threads) >= QUEUES


def test_replaying_a_stream_gives_the_imported_graph(veth, serve, tmp_path, public_data):
    """With frames for fewer datagrams than it takes, so that they are reused."""
    events, imported = ucsocial(public_data)
    (tmp_path / "key").write_bytes(KEY)
    daemon = serve(
        tmp_path / "new", XDP, f"--datagram-key-file={tmp_path}/key", "--ingest-buffer=1M"
    )
    with veth.sending():
        sender = ag.EventSender(ADDRESSES[0], key=KEY)
    sender.ensure_nodes(imported.num_nodes)
    for part in np.array_split(events, 4, axis=1):
        sender.insert_edges(*part)
        sender.flush()
        await_events(daemon, sender.stats.events)
    assert sender.stats.datagrams > 512
    assert received(daemon, "socket") == 0
    assert_same_graph(ag.connect(daemon.address), imported)


def test_other_traffic_is_untouched(veth, serve, path):
    daemon = serve(path, XDP, "--insecure")
    with (
        socket.create_server((RECEIVER, PORT)) as server,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp,
    ):
        udp.bind((RECEIVER, PORT + 1))
        udp.settimeout(10)
        with veth.sending():
            send(f"{RECEIVER}:{PORT + 1}", datagram(0, insert(0, 1, 2)))
            # Our port, at another host behind this one.
            ip(f"neighbour replace 192.0.2.9 lladdr {veth.mac} dev tx0")
            send(f"192.0.2.9:{PORT}", datagram(1, insert(0, 1, 2)))
            with socket.create_connection((RECEIVER, PORT), timeout=10) as client:
                client.sendall(b"hello")
            send(ADDRESSES[0], datagram(2, insert(3, 4, 5)))
        assert udp.recv(100) == datagram(0, insert(0, 1, 2))
        with server.accept()[0] as accepted:
            assert accepted.recv(100) == b"hello"
    await_events(daemon, 1)
    assert metric(daemon, "ingest_received_total") == 1
    assert ag.connect(daemon.address).edges().tolist() == [[3], [4]]


def test_fragments_come_by_the_ordinary_socket(veth, serve, path):
    daemon = serve(path, XDP, "--insecure")
    rows = np.random.default_rng(0).random((2, 1000), np.float32)
    with veth.sending():
        for node, address in enumerate(ADDRESSES):
            with ag.EventSender(address) as sender:
                sender.update_features("x", [node], rows[[node]])
    await_events(daemon, 2)
    assert received(daemon, "socket") == 2
    assert (ag.connect(daemon.address).get_features("x", [0, 1]) == rows).all()


def test_a_senders_order_holds_across_the_queue_and_the_socket(veth, serve, path):
    daemon = serve(path, XDP, "--insecure")
    with veth.sending(), ag.EventSender(ADDRESSES[0], rate=4000) as sender:
        for node in range(100, 400):
            sender.ensure_nodes(node + 1)
            sender.update_features("x", [node], np.ones((1, 1000), np.float32))
    eventually(lambda: dropped(daemon) or metric(daemon, "ingest_events_total") == 600)
    assert (dropped(daemon), received(daemon, "socket")) == ({}, 300)


def test_it_waits_for_a_queue_that_is_about_to_be_free(serve, path):
    with socket.socket(AF_XDP, socket.SOCK_RAW) as holder:
        memory = mmap.mmap(-1, 4096)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        holder.setsockopt(SOL_XDP, XDP_UMEM_REG, struct.pack("QQII", address, 4096, 2048, 0))
        for ring in XDP_RINGS:
            holder.setsockopt(SOL_XDP, ring, 2)
        queue = struct.pack("HHIII", AF_XDP, 0, socket.if_nametoindex(INTERFACE), 0, 0)
        eventually(lambda: ctypes.CDLL(None).bind(holder.fileno(), queue, len(queue)) == 0)
        threading.Timer(1, holder.close).start()
        serve(path, XDP, "--insecure")
        assert holder.fileno() == -1


def test_bad_datagrams_are_counted_and_change_nothing(veth, serve, path):
    daemon = serve(path, XDP, "--insecure")
    good = datagram(0, insert(0, 1, 2))
    bad = b"", good[:-1], good + b"\0", datagram(0, key=KEY), datagram(0, insert(0, 100, 2))
    with veth.sending():
        send(ADDRESSES[0], *bad)
    expected = {"truncated": 2, "oversized": 1, "wrong_key": 1, "out_of_range": 1}
    eventually(lambda: dropped(daemon) == expected)
    assert ag.connect(daemon.address).num_edges == 0


def test_overload_is_counted(veth, serve, path):
    daemon = serve(path, XDP, "--insecure", "--ingest-buffer=1M")
    daemon.process.send_signal(signal.SIGSTOP)
    with veth.sending(), ag.EventSender(ADDRESSES[0], rate=2e6) as sender:
        sender.insert_edges(*np.ones((2, 200_000), int))
    daemon.process.send_signal(signal.SIGCONT)
    eventually(
        lambda: (
            dropped(daemon).get("overload", 0) + metric(daemon, "ingest_received_total")
            == sender.stats.datagrams
        )
    )
    assert dropped(daemon)["overload"] > 0


def test_the_filter_goes_with_a_killed_daemon_and_a_restart_works(veth, serve, path, tmp_path):
    for node in range(3):
        daemon = serve(path, XDP, "--insecure")
        assert attached()
        with veth.sending(), ag.EventSender(ADDRESSES[0]) as sender:
            sender.insert_edges([node], [0])
        await_events(daemon, 1)
        second = [f"--xdp={INTERFACE}:0", "--insecure"]
        assert "another XDP program" in start_up_error(tmp_path / "second", flags=second)
        daemon.process.kill()
        daemon.process.wait()
        assert not attached()
    assert ag.Graph.load(path).num_edges == 3


def test_a_driver_without_xdp_gets_generic_mode(serve, path, capfd):
    daemon = serve(path, "--xdp=lo:0")
    assert "in generic mode" in capfd.readouterr().err
    send(daemon.addresses["xdp"].replace("lo", "127.0.0.1"), datagram(0, insert(0, 1, 2)))
    await_events(daemon, 1)
    assert received(daemon, 0) == 1


def test_it_needs_a_key_beyond_loopback(path):
    assert "--datagram-key-file" in start_up_error(path, flags=[XDP])


@pytest.mark.parametrize("name", ["net_raw", "net_admin", "bpf", "ipc_lock"])
def test_a_missing_capability_is_named(path, name):
    without = "setpriv", f"--bounding-set=-sys_admin,-{name}", "--inh-caps=-all"
    assert f"CAP_{name.upper()}" in start_up_error(path, "prlimit", "--memlock=65536", *without)
    assert not attached()


def test_four_capabilities_are_enough(path):
    only = "setpriv", "--bounding-set=-all,+net_raw,+net_admin,+bpf,+ipc_lock", "--inh-caps=-all"
    command = [*only, "aethergraphd", path, "--listen=127.0.0.1:0", XDP, "--insecure"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        line = daemon.stdout.readline()
        daemon.terminate()
    assert line.startswith(b"ready")


def test_a_missing_library_is_named(path):
    library = re.search(r"libxdp\.so\.1 .* => (.*)", run("ldconfig", "-p").stdout)[1]
    hidden = "unshare", "--mount", "sh", "-c", 'mount --bind /dev/null "$0" && exec "$@"', library
    assert "AF_XDP needs libxdp" in start_up_error(path, *hidden)


def test_too_many_queues(path):
    ip("link add wide0 numrxqueues 1025 numtxqueues 1025 type veth peer name wide1")
    try:
        ip("link set wide0 up")
        flags = f"--xdp=wide0:{PORT}", "--insecure"
        assert "at most 1024" in start_up_error(path, flags=flags)
    finally:
        ip("link delete wide0")


def test_addresses_past_the_filters_come_by_the_ordinary_socket(veth, serve, path):
    added = [f"address add 198.51.100.{host}/32 dev {INTERFACE}" for host in range(256)]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(added), text=True, check=True)
    try:
        daemon = serve(path, XDP, "--insecure")
        with veth.sending():
            for address in ADDRESSES:  # The kernel lists those of IPv6 last.
                with ag.EventSender(address) as sender:
                    sender.insert_edges([0], [1])
        await_events(daemon, 2)
        assert received(daemon, "socket") == 1
    finally:
        ip(f"address flush dev {INTERFACE} to 198.51.100.0/24")
