"""The daemon under `ulimit -v`."""

import sys

import grpc
import psutil
import pytest
from support import eventually, ring, run
from support.programs import output, serving

import aethergraph as ag
from rigs.kafka import MockCluster
from rigs.stubs import write_request

SERVICE = "/aethergraph.v1.GraphService"
GIB = 1 << 30


@pytest.fixture
def capped(tmp_path):
    """Gives the command line of a daemon with so many bytes of address space."""
    ring(3).save(path := tmp_path / "graph")
    return lambda cap, *flags: (
        *("prlimit", f"--as={cap}", "--core=0"),
        *("aethergraphd", path, "--listen=127.0.0.1:0", *flags),
    )


def test_the_default_pool_fits_and_regions_leave_room_for_the_rest(capped):
    with serving(*capped(4 * GIB)) as addresses:
        graphs = [ag.connect(addresses["grpc"]) for _ in range(20)]
        assert (graphs[0].transport, graphs[-1].transport) == ("shm", "tcp")
        assert all(graph.neighbors(0).tolist() == [1] for graph in graphs)
        with pytest.raises(ConnectionError, match=r"--pool-size.*ulimit -v"):
            ag.connect(addresses["grpc"], "shm")


@pytest.mark.parametrize(("cap", "flags"), [(4 * GIB, ["--pool-size=4G"]), (GIB // 2, [])])
def test_a_pool_that_does_not_fit_names_its_flag(capped, cap, flags):
    result = run(*capped(cap, *flags), timeout=60)
    assert result.returncode == 1
    assert "--pool-size" in result.stderr
    assert "ulimit -v" in result.stderr


def test_a_client_that_cannot_map_its_region_names_the_flag(serve):
    address = serve(ring(3), "--pool-size=512G").address
    script = f"import aethergraph as ag; ag.connect({address!r}, 'shm')"
    result = run("prlimit", f"--as={256 * GIB}", sys.executable, "-c", script)
    assert "this process cannot map a region of the daemon's --pool-size" in result.stderr


def test_a_request_too_large_to_parse_is_refused_and_the_daemon_goes_on(capped):
    # Each takes about 1 GiB once parsed: as one array of 2^27 ids, or as 8 million operations.
    one_array = b"\x22\x80\x80\x80\x40" + bytes(1 << 27)
    small_objects = write_request(*[{"insert_edges": {}}] * 1000) * 8000
    with (
        serving(*capped(GIB)) as addresses,
        grpc.insecure_channel(addresses["grpc"], [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        degrees = channel.unary_stream(f"{SERVICE}/GetDegrees")
        write = channel.unary_unary(f"{SERVICE}/Write")
        stream = channel.stream_stream(f"{SERVICE}/WriteStream")
        graph = ag.connect(addresses["grpc"])
        for call in (
            lambda: list(degrees(one_array, timeout=120)),
            lambda: write(small_objects, timeout=120),
            lambda: list(stream(iter([small_objects]), timeout=120)),
        ):
            with pytest.raises(grpc.RpcError, match="out of memory while parsing") as refusal:
                call()
            assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            graph.insert_edges([0] * 500_000, [2] * 500_000)
            assert graph.neighbors(0).tolist() == [1, 2]


def test_a_kafka_message_that_memory_is_short_for_is_tried_again(capped, tmp_path):
    (message := tmp_path / "message").write_bytes(
        write_request(*[{"insert_edges": {}}] * 1000) * 4000
    )
    with MockCluster() as kafka, (log := tmp_path / "log").open("w") as stderr:
        topic = kafka.create("edges")
        output(*kafka.produce_command("edges"), "-zgzip", "-Xmessage.max.bytes=20000000", message)
        kafka.produce_lines("edges", ['{"op": "add_nodes", "count": 5}'])
        with serving(*capped(f"{GIB}:unlimited", f"--kafka={topic}"), stderr=stderr) as addresses:
            eventually(lambda: "reading has stopped: out of memory" in log.read_text(), seconds=60)
            graph = ag.connect(addresses["grpc"])
            assert graph.add_nodes(1) == 3
            (daemon,) = (
                p for p in psutil.Process().children() if f"--kafka={topic}" in p.cmdline()
            )
            daemon.rlimit(psutil.RLIMIT_AS, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
            eventually(lambda: graph.num_nodes == 9, seconds=60)
