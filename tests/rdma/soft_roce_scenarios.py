"""Gathers by real verbs. test_rdma.py runs these, under an emulator, so they are kept small."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest
import simulated_gpu
import torch
from support import ROOT, as_bytes, eventually, meanwhile, random_graph, ring, run
from support.shards import Shards, connect

import aethergraph as ag
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader, _cache, _device
from rigs.metrics import metric
from rigs.soft_roce import DEVICE
from rigs.stubs import encode

RDMA = f"--rdma={DEVICE}"
TYPES = "float32 float16 bfloat16 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"


def numbered(count, length=5):
    return np.arange(count * length, dtype=np.int32).reshape(count, length)


def gathered(client, ids, *names):
    return np.asarray(client.gather(ids, *names)).tolist()


def test_set_up_needs_the_token_and_gathers_are_counted(serve, tmp_path):
    (tokens := tmp_path / "tokens").write_text("read abc")
    address = serve(ring(4, x=numbered(4)), RDMA, f"--token-file={tokens}").address
    with pytest.raises(PermissionError, match="needs a token"):
        ag.RdmaFeatureClient(address)
    client = pickle.loads(pickle.dumps(ag.RdmaFeatureClient(address, token="abc")))
    before = ag.MetricsSnapshot()
    assert gathered(client, [3, 1]) == numbered(4)[[3, 1]].tolist()
    names = "rdma_gathers_total", "rdma_rows_total", "rdma_gather_seconds_count"
    assert [ag.MetricsSnapshot().total(name) - before.total(name) for name in names] == [1, 2, 1]


@pytest.mark.parametrize("flags", [[], ["--read-only"]])
def test_gathers_equal_grpcs_for_each_type_and_odd_sizes(serve, flags):
    graph, rng = ring(40), np.random.default_rng(0)
    for dtype in TYPES.split():
        for shape in (), (3,), (7, 5), (1029,):
            values = torch.from_numpy(rng.uniform(0, 100, (40, *shape)).round(1))
            graph.set_features(f"{dtype}{shape}", values.to(getattr(torch, dtype)))
    graph.set_features("wide", rng.random((40, 40_001), np.float32))
    graph.set_features("none", np.zeros((40, 0), np.float32))
    daemon = serve(graph, RDMA, *flags)
    remote, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    ids = [39, 0, 7, 7, 21]
    for name, attribute in graph.schema.node_types["node"].attributes.items():
        rows, expected = client.gather(ids, name), remote.get_features(name, ids)
        assert (rows.dtype, rows.shape) == (attribute.dtype, expected.shape)
        assert np.array_equal(np.asarray(rows), expected), name
    assert client.gather([], "wide").shape == (0, 40_001)
    assert client.stats[1:4] == (0, 0, 1)


def test_reads_need_nothing_of_the_daemons_process(serve):
    daemon = serve(ring(2000, x=numbered(2000)), "--rdma=auto", "--rdma-mtu=256")
    client = pickle.loads(pickle.dumps(ag.RdmaFeatureClient(daemon.address, timeout=20)))
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert gathered(client, range(1999, -1, -1)) == numbered(2000)[::-1].tolist()
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_a_million_rows_under_a_writer_are_whole_and_some_are_retried(serve):
    """Small rows make up the number, and large ones are the likelier to be caught in mid-write."""
    ids = np.arange(16)
    daemon = serve(ring(16, x=np.zeros((16, 16), int), wide=np.zeros((16, 2000), int)), RDMA)
    graph, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    unlucky = ag.RdmaFeatureClient(daemon.address, retries=0)
    acknowledged = 0

    def write(number):
        nonlocal acknowledged
        with graph.transaction() as batch:
            for name, length, times in ("x", 16, 200), ("wide", 2000, 2):
                values = number * 1000 + np.arange(times).repeat(ids.size)
                batch.update_features(name, np.tile(ids, times), values[:, None].repeat(length, 1))
        acknowledged = number

    def check(reader, name, times):
        oldest = acknowledged
        rows = np.asarray(reader.gather(np.tile(ids, times), name))
        assert (rows == rows[:, :1]).all()
        assert rows.min() >= oldest * 1000

    with meanwhile(write):
        while client.stats.rows < 1_000_000:
            check(client, "x", 1000)
        eventually(lambda: check(client, "wide", 4) or client.stats.retried_rows, 200)
        eventually(lambda: check(unlucky, "wide", 4) or unlucky.stats.fallback_rows, 200)
    assert acknowledged > 10
    assert client.stats.fallback_rows < client.stats.rows / 100


def test_growth_and_checkpoints_are_followed(serve):
    daemon = serve(ring(3, x=numbered(3, 1000)), RDMA)
    graph, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    with meanwhile(lambda _: np.testing.assert_equal(gathered(client, [2]), numbered(3, 1000)[2:])):
        for count in 1, 50, 17_000:  # The last reaches a second segment.
            last = graph.add_nodes(count) + count - 1
            assert gathered(client, [last]) == [[0] * 1000]
            for value in count, count + 1:
                graph.update_features("x", [0, last], np.full((2, 1000), value))
                assert gathered(client, [0, last]) == [[value] * 1000] * 2
                if count < 100:
                    graph.checkpoint()
    assert client.stats.fallback_rows == 1  # From that segment, before it had been written.
    graph.add_node_type("item")
    graph.add_nodes(2, node_type="item")
    graph.add_attribute("x", "int8", 2, node_type="item")
    graph.update_features("x", [1], [[3, 4]], node_type="item")
    assert gathered(client, [0, 1], "x", "item") == [[0, 0], [3, 4]]


def test_columns_that_are_replaced_renamed_and_dropped_are_followed(serve):
    daemon = serve(ring(300, x=np.zeros((300, 4), int), y=numbered(300)), RDMA)
    graph, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    locked, acknowledged = metric(daemon, "rdma_registered_bytes"), 0

    def replace(number):
        nonlocal acknowledged
        graph.replace_attribute("x", np.full((300, 4), number))
        acknowledged = number
        time.sleep(0.5)

    with meanwhile(replace):
        while (oldest := acknowledged) < 4:
            (value,) = np.unique(gathered(client, range(300)))
            assert value >= oldest
    assert gathered(client, [0]) == [[acknowledged] * 4]
    assert metric(daemon, "rdma_registered_bytes") == locked
    graph.drop_attribute("x")
    graph.delete_nodes([1])
    with pytest.raises(ag.InvalidArgumentError, match='attribute "x"'):
        client.gather([0])
    graph.rename_attribute("y", "x")
    assert gathered(client, ag.External([2])) == numbered(3)[2:].tolist()
    assert gathered(client, [1]) == [[0] * 5]


def test_a_feature_cache_reads_its_misses_by_rdma_and_keeps_to_its_epoch(serve):
    daemon = serve(ring(60, x=numbered(60)), RDMA)
    graph, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    snapshot, options = graph.snapshot(), {"batch_size": 20, "num_threads": 1}
    graph.update_features("x", [7], [[-1] * 5])
    cached = options | {"feature_source": client, "feature_cache": ag.FeatureCache()}
    batches = [as_bytes(NeighborLoader(view, [1], **cached)) for view in (snapshot, graph, graph)]
    # The daemon has sent only the row that was too new for the snapshot.
    assert (client.stats.rows, graph.metrics().total("features_rows_total")) == (61, 1)
    for view, got in zip((snapshot, graph, graph), batches, strict=True):
        assert got == as_bytes(NeighborLoader(view, [1], **options))
    graph.replace_attribute("x", -numbered(60))
    cached["feature_cache"] = "all"
    assert as_bytes(NeighborLoader(snapshot, [1], **cached)) == batches[0]


def test_a_dead_daemon_is_an_error_and_a_restarted_one_is_reconnected(serve, tmp_path):
    ring(3, x=numbered(3)).save(tmp_path / "graph")
    daemon = serve(tmp_path / "graph", RDMA)
    listen = f"--listen={daemon.address}"
    client, hasty = (ag.RdmaFeatureClient(daemon.address, timeout=limit) for limit in (60, 3))
    for value, how in enumerate([signal.SIGKILL, signal.SIGTERM]):
        assert gathered(hasty, [2]) == gathered(client, [2]) == numbered(3)[2:].tolist()
        daemon.process.send_signal(how)
        daemon.process.wait()
        start = time.monotonic()
        with pytest.raises((ag.DeadlineError, ag.UnavailableError), match=daemon.address):
            hasty.gather([0])
        assert time.monotonic() - start < 6
        daemon = serve(tmp_path / "graph", RDMA, listen)
        ag.connect(daemon.address).update_features("x", [0], [[value] * 5])
        assert gathered(client, [0]) == [[value] * 5]
    assert client.stats.connections == 3


def test_large_gathers_share_a_few_extra_queue_pairs(serve):
    priority = "--rdma-traffic-class=104", "--rdma-service-level=3", "--rdma-strict-ordering"
    daemon = serve(ring(50, x=numbered(50)), RDMA, *priority)
    client = ag.RdmaFeatureClient(
        daemon.address, queue_pairs=3, traffic_class=104, service_level=3, relaxed_ordering=False
    )
    client = pickle.loads(pickle.dumps(client))

    def check(count):
        ids = np.arange(count) * 7 % 50
        assert client.gather_tensor(ids).tolist() == numbered(50)[ids].tolist()
        return client.stats.connections

    assert [check(count) for count in (4000, 5000, 13_000, 10)] == [1, 2, 3, 3]
    with ThreadPoolExecutor(2) as pool:
        assert max(pool.map(check, [9000] * 4)) <= 4
    assert client.stats.retried_rows == 0


def test_a_client_pickled_by_an_earlier_release_opens(serve):
    client = ag.RdmaFeatureClient(serve(ring(3, x=numbered(3)), RDMA).address)
    client.__setstate__(client.__getstate__()[:3])
    assert gathered(client, [1]) == numbered(3)[1:2].tolist()


@pytest.fixture
def second_card():
    """The name of a card from which no packet reaches the first."""

    def do(command):
        subprocess.run(command.split(), check=True)

    do("ip link add island type dummy")
    do("ip link set island up")
    do("ip address add 198.51.100.1/24 dev island")
    do("rdma link add rxe1 type rxe netdev island")
    yield "rxe1"
    do("ip link set island down")  # Deleting the card would wait for all who have it open.


def test_ranks_take_cards_in_turn_and_leave_one_that_fails(serve, second_card, monkeypatch, caplog):
    address = serve(ring(3, x=numbered(3)), RDMA).address
    clients = []
    for rank in "01":
        monkeypatch.setenv("LOCAL_RANK", rank)
        clients.append(ag.RdmaFeatureClient(address))
    assert [client.path().card for client in clients] == [DEVICE, second_card]
    for client in clients * 2:
        assert gathered(client, [1]) == numbered(3)[1:2].tolist()
    assert clients[0].path() == (DEVICE, False, "")
    assert clients[1].path().card == DEVICE
    assert f"READ from {second_card}" in clients[1].path().reason
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_gathers_to_a_simulated_gpu(serve):
    address = serve(ring(100, x=numbered(100)), RDMA).address
    driver = os.environ["AETHERGRAPH_SIMULATED_DRIVER"]
    simulated_gpu.play(driver, simulated_gpu.gpu_direct_is_given_up_when_writes_are_lost, address)
    simulated_gpu.play(
        driver,
        simulated_gpu.an_unknown_topology_and_little_locked_memory_still_work,
        address,
        wrapper=["setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-all"],
    )


def test_a_connection_goes_with_its_client(serve):
    def queue_pairs():
        return run("rdma", "resource", "show", "qp").stdout.count("type RC")

    gc.collect()  # The clients of earlier tests.
    daemon = serve(ring(3, x=numbered(3)), RDMA)
    script = "import aethergraph as ag, sys; c = ag.RdmaFeatureClient(sys.argv[1]); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script, daemon.address], stdin=subprocess.PIPE
    ) as other:
        with ag.RdmaFeatureClient(daemon.address):
            eventually(lambda: metric(daemon, "rdma_connections") == 2, 120)
            eventually(lambda: queue_pairs() == 4)
        other.kill()
    eventually(lambda: metric(daemon, "rdma_connections") == queue_pairs() == 0)


def test_bad_requests_are_errors_and_the_client_goes_on(serve, tmp_path):
    daemon = serve(ring(3, x=numbered(3), y=numbered(3)), RDMA, "--rdma-attribute=x")
    client = ag.RdmaFeatureClient(daemon.address, rdma_device=DEVICE, port=1, gid_index=1, mtu=512)
    for ids in [3], [0, -1], [2**40]:
        with pytest.raises(ag.OutOfRangeError):
            client.gather(ids)
    with pytest.raises(ag.InvalidArgumentError, match='no node attribute "y"'):
        client.gather([0], "y")
    with pytest.raises(ag.Error, match="at most 1073741824 ids"):
        client.gather(np.memmap(tmp_path / "sparse", np.int64, "w+", shape=2**30 + 1))
    with pytest.raises(ag.StateError, match="driver"):
        client.gather([0], device="cuda")
    if (child := os.fork()) == 0:
        with pytest.raises(ag.StateError, match="forked"):
            client.gather([0])
        client.close()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert gathered(client, [1]) == numbered(3)[1:2].tolist()
    assert client.stats.connections == 1


def test_a_gather_of_over_a_third_of_memory_is_refused(serve):
    client = ag.RdmaFeatureClient(serve(ring(3, x=np.ones((3, 2**20), np.uint8)), RDMA).address)
    with pytest.raises(ag.LimitError, match="a third of memory"):
        client.gather(np.zeros(psutil.virtual_memory().total // 3 // 2**20 + 1, int))
    assert np.asarray(client.gather([2])).all()


def test_a_queue_pair_past_the_limit_is_refused_until_one_goes(serve):
    daemon = serve(ring(3, x=numbered(3)), RDMA, "--client-calls=1024")
    own = Path(f"/sys/class/infiniband/{DEVICE}/ports/1/gids/1").read_text()
    gid = bytes.fromhex(own.replace(":", ""))
    request = encode("RdmaEndpoint", gid=gid, ethernet=True, mtu=256, reads_at_once=1)
    with grpc.insecure_channel(daemon.address, [("grpc.enable_http_proxy", 0)]) as channel:
        connect = channel.unary_stream("/aethergraph.v1.GraphService/ConnectRdma")
        held = []
        for _ in range(1024):
            held.append(connect(request))
            next(held[-1])
        with pytest.raises(ag.LimitError, match="at most 1024 RDMA connections"):
            ag.RdmaFeatureClient(daemon.address)
        held.pop().cancel()
        eventually(lambda: metric(daemon, "rdma_connections") == 1023)
        last = ag.RdmaFeatureClient(daemon.address)
        assert gathered(last, [1]) == numbered(3)[1:2].tolist()
        assert gathered(last, [1] * 5000) == numbered(3)[[1] * 5000].tolist()  # With no extras.


def test_a_start_up_error_says_what_to_change(tmp_path):
    ring(100, x=numbered(100, 1000)).save(tmp_path)
    little = "prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-all"
    for wrapper, flags, message in [
        (little, [RDMA], "ulimit -l"),
        ([], ["--rdma=mlx5_0"], f"this host has {DEVICE}"),
        ([], [RDMA, "--rdma-traffic-class=256"], "traffic class must be from 0 to 255"),
        ([], [RDMA, "--rdma-port=2"], "port 2 is not active"),
        ([], [RDMA, "--rdma-gid-index=99"], "no GID at index 99"),
        ([], [RDMA, "--rdma-mtu=4096"], "to the port's 1024"),
    ]:
        result = run(*wrapper, "aethergraphd", tmp_path, "--listen=127.0.0.1:0", *flags)
        assert (result.returncode, result.stdout) == (1, "")
        assert message in result.stderr


@pytest.mark.parametrize("loader", [NeighborLoader, LinkNeighborLoader])
def test_a_loader_gives_the_same_batches(serve, loader):
    daemon = serve(random_graph(100, 300, 7), RDMA)
    graph, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    options = {"num_neighbors": [3], "batch_size": 40, "seed": 0}
    batches = list(loader(graph, **options, feature_source=client))
    assert as_bytes(batches) == as_bytes(loader(graph, **options))
    assert client.stats.rows == sum(batch.num_nodes for batch in batches)
    assert "x" not in next(iter(loader(graph, **options, attrs=["y"], feature_source=client)))
    with pytest.raises(ag.InvalidArgumentError, match="exports no node attribute"):
        loader(ring(3), **options, feature_source=client)


@pytest.mark.parametrize("loader", [NeighborLoader, LinkNeighborLoader])
def test_with_gpu_direct_a_loader_gathers_to_its_device(serve, loader, monkeypatch):
    """The host plays the GPU here."""
    daemon = serve(random_graph(100, 300, 7), RDMA)
    graph, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    options = {"num_neighbors": [3], "batch_size": 40, "seed": 0}
    expected, devices = as_bytes(loader(graph, **options)), []
    gather = ag.RdmaFeatureClient.gather_tensor

    def noting_the_device(*arguments):
        devices.append(arguments[-1])
        return gather(*arguments)

    monkeypatch.setattr(ag.RdmaFeatureClient, "gather_tensor", noting_the_device)
    monkeypatch.setattr(ag.RdmaFeatureClient, "path", lambda *_: ag.RdmaPath(DEVICE, True, ""))
    monkeypatch.setattr("aethergraph.pytorch.loader.parse_device", torch.device)
    options |= {"feature_source": client, "device": "cpu"}
    batches = list(loader(graph, **options))
    assert as_bytes(batches) == expected
    assert client.stats.rows == sum(batch.num_nodes for batch in batches)
    assert as_bytes(loader(graph, **options, transform=lambda same: same)) == expected
    assert devices == [torch.device("cpu")] * len(batches)


@pytest.mark.parametrize("cache", [None, "all"])
def test_for_a_device_rows_come_by_narrow_ids_into_the_loaders_own_pool(serve, cache, monkeypatch):
    daemon = serve(random_graph(100, 300, 7), RDMA)
    graph, client = ag.connect(daemon.address), ag.RdmaFeatureClient(daemon.address)
    options = {"num_neighbors": [3], "batch_size": 100, "seed": 0}
    expected, sent, upload = as_bytes(NeighborLoader(graph, **options)), [], _device.upload
    for module in _device, _cache:
        monkeypatch.setattr(module, "upload", lambda *to: sent.append(to[0]) or upload(*to))
    monkeypatch.setattr("aethergraph.pytorch.loader.parse_device", torch.device)
    start = np.asarray(client.gather([0])).ctypes.data  # A pool lends its lowest bytes first.
    options |= {"feature_source": client, "feature_cache": cache, "device": "cpu"}
    assert as_bytes(NeighborLoader(graph, **options)) == expected
    (x,) = (rows for rows in sent if rows.shape == (100, 7))
    assert client.stats.rows == 101
    assert hasattr(x, "_uploader")
    assert not 0 <= x.data_ptr() - start < 8 << 20
    with pytest.raises(ag.InvalidArgumentError, match="exports no node attribute"):
        NeighborLoader(ring(3), **options)


def test_q8_rows_come_as_floats(serve):
    graph = random_graph(100, 300, 7)
    graph.set_features("x", graph.get_features("x", range(100)), store="q8")
    address = serve(graph, RDMA).address
    live, client = ag.connect(address), ag.RdmaFeatureClient(address)
    live.update_features("x", [3], [range(7)])
    assert client.gather_tensor([3, 9]).tolist() == live.get_features("x", [3, 9]).tolist()
    options = {"num_neighbors": [3], "batch_size": 40, "seed": 0}
    for cache in (None, "all"):
        loader = NeighborLoader(live, **options, feature_source=client, feature_cache=cache)
        assert as_bytes(loader) == as_bytes(NeighborLoader(live, **options))


def test_rows_come_from_the_shards_that_own_them(tmp_path):
    with Shards(tmp_path) as shards:
        primary = shards.start(shards.save(random_graph(100, 300, 7)))
        graph, whole = connect(primary, *shards.following(primary, 2, RDMA)), connect(primary)
        client, ids = ag.RdmaFeatureClient(graph.addresses), [5, 0, 99, 5, 2]
        assert gathered(client, ids) == whole.get_features("x", ids).tolist()
        many = np.random.default_rng(0).integers(100, size=5000)  # These are read in parallel.
        assert gathered(client, many) == whole.get_features("x", many).tolist()
        options = {"num_neighbors": [3], "batch_size": 50, "seed": 0}
        expected = as_bytes(NeighborLoader(whole, **options))
        source = f"rdma://{graph.address}"
        assert as_bytes(NeighborLoader(graph, **options, feature_source=source)) == expected
        # Under a cache, the owners correct the rows that are newer than the snapshot.
        snapshot = graph.snapshot()
        graph.update_features("x", [3, 4, 8], np.ones((3, 7), np.float32))
        assert graph.get_features("x", [3, 4]).all()
        cached = NeighborLoader(snapshot, **options, feature_source=client, feature_cache="all")
        assert as_bytes(cached) == expected
        assert (client.stats.rows >= 5105, client.stats.fallback_rows) == (True, 0)


def test_cora_trains(serve, public_data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import cora
    import graphsage

    daemon = serve(cora.read(public_data / "cora"), RDMA)
    source = f"rdma://{daemon.address}"
    assert graphsage.train(ag.connect(daemon.address), 4, feature_source=source).accuracy >= 0.7
    # All that the daemon sent by itself is less than the features of one epoch.
    assert metric(daemon, "transport_sent_bytes_total") < 4 * 1433 * 1000
