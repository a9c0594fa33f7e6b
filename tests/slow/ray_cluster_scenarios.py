"""Daemons, datasets and trainers on a real Ray cluster of four nodes. ray_checks.py runs them."""

import contextlib
import socket
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import psutil
import pytest
import ray
import ray.train
import torch
from ray.cluster_utils import Cluster
from ray.train.torch import TorchTrainer
from support import as_bytes, eventually, random_graph, ring, run_python
from support.pyg import CITES, WRITES, random_data

import aethergraph as ag
import aethergraph.ray
from aethergraph.pytorch import LinkNeighborLoader, NeighborLoader
from aethergraph.ray import _serve, collate_to_pyg, create_sampling_dataset
from aethergraph.ray._placement import Node, place
from aethergraph.ray._supervisor import Supervisor
from rigs import loopback
from rigs.certificates import Authority

HOSTS = [f"127.0.0.{number}" for number in (2, 3, 4, 5)]
OPTIONS = {"batch_size": 10, "shuffle": True, "seed": 3, "num_threads": 1}


def add_node(cluster, host):
    disks = {"disk": 2} if host in HOSTS[1:3] else {}
    return cluster.add_node(node_ip_address=host, resources=disks, include_dashboard=False)


@pytest.fixture(scope="module", autouse=True)
def cluster():
    assert loopback.inside(), "run these through rigs.loopback"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_health_check_period_ms", "500")  # A dead node is noticed sooner.
        patch.setenv("RAY_worker_niceness", "0")  # By default, workers starve on a busy machine.
        cluster = Cluster()
        for host in HOSTS:
            add_node(cluster, host)
        ray.init(address=cluster.address)
        yield cluster
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture(autouse=True)
def no_daemon_is_left():
    yield
    assert daemons() == {}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    random_graph(400, 4000, 16).save(path := tmp_path_factory.mktemp("graph"))
    return path


def daemons():
    """By their addresses. These tests see only their own processes."""
    found = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            command = process.cmdline()
            if command and command[0].endswith("aethergraphd"):
                found |= {flag[9:]: process for flag in command if flag.startswith("--listen=")}
    return found


def hosts_of(addresses):
    return [address.partition(":")[0] for address in addresses]


def in_order(rows):
    return [collate_to_pyg(row) for row in sorted(rows, key=lambda r: (r["_epoch"], r["_batch"]))]


def one_pass(graph):
    return as_bytes(NeighborLoader(graph, [3, 2], **OPTIONS))


def dataset_of(graph, *arguments, **options):
    """It has one task, since each worker that Ray starts takes seconds to import torch."""
    return create_sampling_dataset(graph, [3, 2], *arguments, parallelism=1, **OPTIONS | options)


def await_return(address, old):
    eventually(lambda: daemons().get(address, old).pid != old.pid, 60)
    host, _, port = address.partition(":")
    eventually(lambda: not socket.create_connection((host, port)).close(), ignoring=OSError)


def killing(victims, directory):
    """A transform that kills each process once, at the batch that has its input."""

    def transform(batch):
        for position, pid in victims.items():
            if position in batch.input_id and not (done := directory / f"killed-{pid}").exists():
                done.touch()
                psutil.Process(pid).kill()
        return batch

    return transform


def test_two_trainers_get_the_embedded_bytes_from_four_shards_that_die(path, tmp_path):
    def train(config):
        graph, rank = ag.connect(config["addresses"]), ray.train.get_context().get_world_rank()
        rows = list(ray.train.get_dataset_shard("train").iter_rows())
        from_ray = {row["_batch"]: collate_to_pyg(row) for row in rows}
        own = NeighborLoader(graph, [3, 2], rank="auto", transform=config["kill"], **OPTIONS)
        torch.save((from_ray, list(own)), tmp_path / f"rank-{rank}")

    embedded = ag.Graph.load(path)
    expected = list(NeighborLoader(embedded, [3, 2], **OPTIONS))
    early, late = (int(expected[batch].input_id[0]) for batch in (5, 20))
    with aethergraph.ray.serve(path, shards=4, replicas=1) as addresses:
        before = [daemons()[address] for address in addresses]
        assert sorted(hosts_of(addresses)) == HOSTS
        raylets = {daemon.parent().parent() for daemon in before}
        assert [raylet.name() for raylet in raylets] == ["raylet"] * 4
        assert all(f"--shard={i}/4" in daemon.cmdline() for i, daemon in enumerate(before))
        kill = killing({early: before[0].pid, late: before[1].ppid()}, tmp_path)
        TorchTrainer(
            train,
            train_loop_config={
                "addresses": addresses,
                "kill": killing({early: before[2].pid}, tmp_path),
            },
            scaling_config=ray.train.ScalingConfig(num_workers=2),
            run_config=ray.train.RunConfig(storage_path=str(tmp_path)),
            datasets={"train": dataset_of(ag.connect(addresses), transform=kill)},
        ).fit()
        same = [daemons()[address] == old for address, old in zip(addresses, before, strict=True)]
        assert same == [False, False, False, True]

    from_ray = {}
    for rank in range(2):
        share, own = torch.load(tmp_path / f"rank-{rank}", weights_only=False)
        plain = NeighborLoader(embedded, [3, 2], rank=rank, world_size=2, **OPTIONS)
        assert as_bytes(own) == as_bytes(plain)
        assert len(share) == 20
        from_ray |= share
    assert as_bytes(from_ray[index] for index in range(40)) == as_bytes(expected)


@pytest.mark.parametrize("cache", [None, "all"])
def test_a_dataset_of_links_from_shards(tmp_path, cache):
    (graph := ag.Graph.from_pyg(random_data(0, True))).save(tmp_path)
    links = {"edge_label_index": WRITES, "neg_sampling": "binary"}
    expected = as_bytes(LinkNeighborLoader(graph, [3, 2], **links, **OPTIONS))
    with aethergraph.ray.serve(tmp_path, shards=2) as addresses:
        dataset = dataset_of(ag.connect(addresses), feature_cache=cache, **links)
        assert as_bytes(in_order(dataset.iter_rows())) == expected


def test_a_dataset_waits_for_its_only_daemon_but_not_forever(path, tmp_path):
    expected = list(NeighborLoader(ag.Graph.load(path), [3, 2], **OPTIONS))
    with aethergraph.ray.serve(path) as addresses:
        (old,) = daemons().values()
        kill = killing({int(expected[5].input_id[0]): old.ppid()}, tmp_path)
        dataset = dataset_of(ag.connect(addresses), transform=kill)
        assert as_bytes(in_order(dataset.iter_rows())) == as_bytes(expected)
        assert daemons()[addresses[0]] != old
        dataset = dataset_of(ag.connect(addresses, timeout=1))
    with pytest.raises(ag.UnavailableError, match=addresses[0]):
        dataset.take_all()


@pytest.mark.parametrize("shards", [1, 2])
def test_followers_keep_up_with_their_primary(tmp_path, shards):
    ring(50, x=np.zeros((50, 4))).save(tmp_path / "graph")
    with ag.Daemon(tmp_path / "graph") as primary:
        live = ag.connect(primary.address)
        for value in (1, 2):  # The second time, the daemons find their copies.
            live.update_features("x", [0, 1], np.full((2, 4), value))
            with aethergraph.ray.serve(tmp_path / "copies", shards, follow=primary.address) as ours:
                assert one_pass(ag.connect(ours)) == one_pass(live)
                (graph := ag.connect([*ours, primary.address])).insert_edges([0], [10 + value])
                assert one_pass(graph) == one_pass(live)
        assert len(list((tmp_path / "copies").iterdir())) == shards
        with pytest.raises(ag.InvalidArgumentError, match="graph is a file or a graph"):
            start(tmp_path / "graph", follow=primary.address)
    with pytest.raises(ag.UnavailableError, match=f"cannot reach .* at {primary.address}"):
        start(tmp_path / "copies", follow=primary.address)


def test_credentials_reach_the_daemons_and_the_workers(path, tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    certificate, key = authority.sign("daemon", "DNS:graph")
    (tmp_path / "tokens").write_text("secret")
    flags = [f"--tls-cert={certificate}", f"--tls-key={key}", f"--token-file={tmp_path}/tokens"]
    tls = {"tls_ca": authority.path, "server_name": "graph"}
    monkeypatch.chdir(tmp_path)  # The workers have another directory, and another environment.
    with aethergraph.ray.serve(path, replicas=2, flags=flags) as addresses:
        with pytest.raises(ag.AccessError):
            one_pass(ag.connect(addresses, **tls))
        graphs = [ag.connect(addresses, token_file="tokens", **tls)]
        monkeypatch.setenv("AETHERGRAPH_TOKEN", "secret")
        graphs += [graph := ag.connect(addresses, **tls), graph.snapshot()]
        monkeypatch.delenv("AETHERGRAPH_TOKEN")
        for graph in graphs:
            assert as_bytes(in_order(dataset_of(graph).iter_rows())) == one_pass(graph)


def start(*arguments, **options):
    with aethergraph.ray.serve(*arguments, **options):
        pass


def test_a_daemon_that_cannot_start_says_why(path, tmp_path):
    with pytest.raises(ag.UnavailableError, match=r"cannot start the daemon at .*/absent.*No such"):
        start(tmp_path / "absent", replicas=2)
    with pytest.raises(ag.UnavailableError, match="--no-such-flag"):
        start(path, flags=["--no-such-flag"])
    # The other daemons start, and are stopped again.
    with (
        socket.create_server((HOSTS[2], 21_000)),
        pytest.raises(ag.UnavailableError, match=f"at {HOSTS[2]}:21000: .* in use"),
    ):
        start(path, replicas=2, port=21_000, resources={"disk": 1})
    assert not (tmp_path / "absent").exists()


def test_a_missing_program_is_named(path, monkeypatch):
    monkeypatch.setattr("aethergraph.daemon._program", lambda: "no-such-program")
    supervisor = Supervisor("it", str(path), [])
    assert "cannot run no-such-program: No such file" in supervisor.failure()
    supervisor.stop()


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"shards": 0}, "shards must be at least 1"),
        ({"shards": 100, "replicas": 100}, "at most 4096"),
        ({"shards": 257, "follow": "127.0.0.1:1"}, "at most 256"),
        ({"port": 70_000}, "port must be at most"),
        ({"flags": "--insecure"}, "a list of strings"),
        ({"flags": ["--listen=127.0.0.1:1"]}, "give port"),
        ({"follow": "nowhere"}, "HOST:PORT"),
        ({"follow": []}, "HOST:PORT"),
        ({"num_cpus": -1}, "cannot reserve -1"),
        ({"memory": "much"}, "must be a size"),
        ({"resources": {"CPU": 1}}, "use num_cpus"),
    ],
)
def test_bad_arguments_are_refused(path, options, text):
    with pytest.raises(ag.InvalidArgumentError, match=text):
        start(path, **options)


def test_daemons_go_where_there_is_room(path):
    began = time.monotonic()
    with pytest.raises(ag.LimitError, match=r"room for 0 of the 2 daemons.*'CPU': 64"):
        start(path, replicas=2, num_cpus=64)
    assert time.monotonic() - began < 3
    with aethergraph.ray.serve(path, resources={"disk": 2}, memory="64M") as first:
        with pytest.raises(ag.LimitError, match="room for 2 of the 3 daemons"):
            start(path, replicas=3, resources={"disk": 1})
        with aethergraph.ray.serve(path, resources={"disk": 2}) as second:
            assert sorted(hosts_of(first + second)) == HOSTS[1:3]


@pytest.mark.parametrize(("shards", "replicas"), [(4, 1), (3, 2), (4, 2), (5, 3), (2, 7)])
@pytest.mark.parametrize("count", [1, 3, 4])
def test_daemons_are_spread_evenly_and_so_is_each_shard(shards, replicas, count):
    nodes = [Node(str(number), str(number), {"CPU": 1}) for number in range(count)]
    placed = place([Node("head", "head", {}), *nodes], shards, replicas, {})
    assert set(placed) <= set(nodes)
    for group in [placed, *(placed[i : i + replicas] for i in range(0, len(placed), replicas))]:
        assert max(Counter(group).values()) == -(-len(group) // count)


def test_a_cluster_of_one_host_serves_on_loopback_unless_it_is_secured(path, monkeypatch):
    nodes = [node for node in _serve.live_nodes() if node.host == HOSTS[1]]
    monkeypatch.setattr(_serve, "live_nodes", lambda: nodes)
    for flags, host in ([], "127.0.0.1"), (["--insecure"], HOSTS[1]):
        with aethergraph.ray.serve(path, flags=flags) as addresses:
            assert hosts_of(addresses) == [host]


def test_the_actor_does_not_import_torch():
    code = "import sys, aethergraph.ray._supervisor; print('torch' in sys.modules)"
    assert run_python("-c", code) == "False\n"


@pytest.mark.parametrize(
    "code",
    [
        # Without Ray, which also tries to end the children of its workers.
        "Supervisor('it', path, ['--read-only', '--listen=127.0.0.1:0']).failure()",
        "ray.init(address=address); (block := serve(path)).__enter__()",
    ],
    ids=["actor", "driver"],
)
def test_a_daemon_dies_with_its(cluster, path, code):
    script = f"""
import ray
from aethergraph.ray import serve
from aethergraph.ray._supervisor import Supervisor
path, address = {str(path)!r}, {cluster.address!r}
{code}
input("serving\\n")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as owner:
        assert "serving\n" in owner.stdout
        assert len(daemons()) == 1
        owner.kill()
    eventually(lambda: not daemons())


TIMES = {"time_attr": "time", "edge_label_time": range(40, 63), "time_inclusive": False}
PAIRS = np.random.default_rng(0).integers(20, size=(2, 23))


@pytest.mark.parametrize(
    ("edge_type", "links"),
    [
        (None, {"edge_label_index": None}),
        (None, {"neg_sampling": "triplet", "partitions": True, "exclude_targets": True}),
        (None, {"edge_label_index": PAIRS, "edge_label": PAIRS[0] / 2, "neg_sampling_ratio": 1.5}),
        (WRITES, {"edge_label_index": (WRITES, PAIRS), "neg_sampling": "binary", **TIMES}),
        (WRITES, {"edge_label_index": WRITES, "partitions": "born", "negatives": "any"}),
        (CITES, {"edge_label_index": (CITES, PAIRS), "negatives": PAIRS.T}),
        (CITES, {"edge_label_index": (("author", "likes", "paper"), PAIRS)}),
    ],
)
def test_links_give_the_plain_loaders_batches(tmp_path, edge_type, links):
    ag.Graph.from_pyg(random_data(0, edge_type is not None, timed=True)).save(tmp_path)
    loader = LinkNeighborLoader(ag.Graph.load(tmp_path), [3, 2], **links, **OPTIONS)
    dataset = dataset_of(tmp_path, num_epochs=2, **links)
    assert as_bytes(in_order(dataset.iter_rows())) == as_bytes([*loader, *loader])


def test_large_and_external_ids_are_intact_and_links_are_settled_at_the_start(tmp_path):
    large = 2**62 + np.arange(1, 4)  # A float64 would round them.
    with ag.Daemon(tmp_path) as daemon:
        live = ag.connect(daemon.address)
        live.add_node_type("user", ids="text")
        live.add_node_type("item", ids="int64")
        live.add_edge_type(rates := ("user", "rates", "item"), timed=True)
        live.add_attribute("key", "int64", node_type="item")
        live.add_attribute("name", str, node_type="user")
        live.add_attribute("seen", list[int], node_type="user")
        users, items = ag.External(names := ["ann", "007", "żó"]), ag.External(large)
        live.insert_edges(users, items, timestamps=large, edge_type=rates)
        live.update_features("key", items, large)
        live.update_features("name", users, names)
        live.update_features("seen", users, large[:, None].tolist())
        common = {"shuffle": False, "attrs": ["key", "name", "seen", "time"]}
        given = dataset_of(
            live,
            edge_label_index=(rates, (users, items)),
            edge_label_time=large + 1,
            time_attr="time",
            input_id=-large,
            negatives=ag.External(large[::-1]),
            exclude_targets=True,
            **common,
        )
        everything = dataset_of(live, edge_label_index=rates, **common)
        live.insert_edges(ag.External("cy"), ag.External(5), timestamps=[0], edge_type=rates)

        (batch,) = in_order(given.iter_rows())
        user, item = batch["user"], batch["item"]
        assert batch[rates].input_id.tolist() == (-large).tolist()
        assert user.seed_time.tolist() == (large + 1).tolist()
        assert list(live.external_ids(user.n_id[user.src_index], "user")) == names
        assert [user.name[i] for i in user.src_index] == names
        assert [user.seen[i] for i in user.src_index] == large[:, None].tolist()
        assert list(live.external_ids(item.n_id[item.dst_pos_index], "item")) == large.tolist()
        assert item.key[item.dst_neg_index].tolist() == large[::-1].tolist()
        (batch,) = map(collate_to_pyg, everything.iter_batches(batch_size=1))
        assert batch[rates].input_id.tolist() == [0, 1, 2]
        assert sorted(batch[rates].time.tolist()) == large.tolist()


@pytest.mark.parametrize("shards", [1, 2])
def test_a_pass_outlives_a_node_whose_daemon_returns_with_its_host(cluster, path, shards):
    """Last, because the workers of that node are lost."""
    with aethergraph.ray.serve(path, shards, replicas=2, resources={"disk": 1}) as addresses:
        assert sorted(hosts_of(addresses[:2])) == sorted(hosts_of(addresses[-2:])) == HOSTS[1:3]
        host, old = hosts_of(addresses)[0], daemons()[addresses[0]]
        batches = iter(NeighborLoader(graph := ag.connect(addresses), [3, 2], **OPTIONS))
        first = next(batches)
        (node,) = (node for node in cluster.worker_nodes if node.node_ip_address == host)
        cluster.remove_node(node, allow_graceful=False)
        eventually(lambda: len(daemons()) == shards)
        assert as_bytes([first, *batches]) == (expected := one_pass(ag.Graph.load(path)))
        eventually(lambda: sum(node["Alive"] for node in ray.nodes()) == 3, 60)
        add_node(cluster, host)
        await_return(addresses[0], old)
        daemons()[addresses[1]].kill()
        assert one_pass(graph) == expected
