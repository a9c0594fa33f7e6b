"""Releases of the chart on a real API server. kubernetes_checks.py runs them."""

import itertools
import json
import re
import time

import numpy as np
import pytest
from kubelet import Kubelet
from support import ROOT, as_bytes, eventually, random_graph, run
from support.chart import (
    CHART,
    CLUSTER,
    EVERYTHING,
    SECURE,
    SHARDED,
    SHARED_VOLUME,
    TOKEN,
    render,
    secret_of,
)
from support.manual import section
from support.programs import output

import aethergraph as ag
from aethergraph.pytorch import NeighborLoader
from rigs.certificates import Authority
from rigs.etcd import Etcd
from rigs.kubernetes import ControlPlane, RefusedError
from rigs.release import FIRST_RELEASE

# The API server lacks the Prometheus Operator's types.
PRIVILEGED = EVERYTHING | {"podMonitor": {}}
KAFKA = {"source": "kafka:9093/edges", "protocol": "SSL", "caSecret": "a", "clientSecret": "b"}
_NUMBERS = itertools.count()


class Release:
    """The release `graph`, in a new namespace where Pod Security enforces `profile`."""

    def __init__(self, plane, profile="restricted"):
        self.namespace = f"test-{next(_NUMBERS)}"
        self._plane = plane
        labels = {"pod-security.kubernetes.io/enforce": profile}
        metadata = {"name": self.namespace, "labels": labels}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        self.kubectl("create", "--filename=-", input=json.dumps(namespace))
        eventually(lambda: self.get("serviceaccounts"))

    def kubectl(self, *arguments, input=""):
        return self._plane.kubectl(f"--namespace={self.namespace}", *arguments, input=input)

    def get(self, kind):
        return self._plane.get(self.namespace, kind)

    def install(self, values, *flags, chart=CHART):
        """Installs or upgrades it, and returns what Helm prints."""
        command = "upgrade", "--install", "graph", chart, f"--namespace={self.namespace}"
        return self._plane.helm(*command, "--values=-", *flags, input=json.dumps(values))

    def validate(self, values):
        objects = "\n".join(map(json.dumps, render(values).values()))
        self.kubectl("create", "--dry-run=server", "--validate=strict", "-f-", input=objects)

    def pods(self):
        """Waits until the controller has made them all."""
        wanted = sum(each["spec"]["replicas"] for each in self.get("statefulsets").values())
        eventually(lambda: len(self.get("pods")) >= wanted, 60)
        return self.get("pods")

    def report(self, pod, ready):
        """Writes a running pod's status, as its kubelet would."""
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
        address = f"192.0.2.{sorted(self.get('pods')).index(pod) + 1}"
        status = {"phase": "Running", "podIP": address, "conditions": [condition]}
        patch = json.dumps({"status": status})
        self.kubectl("patch", "pod", pod, "--subresource=status", f"--patch={patch}")

    def evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/eviction"
        self.kubectl("create", f"--raw={path}", "-f-", input=json.dumps(eviction))

    def addresses(self, name):
        return self.get("configmaps")["graph-addresses"]["data"][name].split(",")


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as running:
        yield running


@pytest.fixture
def release(plane):
    return Release(plane)


@pytest.mark.parametrize(
    ("values", "count"), [(SECURE, 1), (SHARDED | {"kafka": KAFKA}, 10), (SHARED_VOLUME, 2)]
)
def test_the_schemas_and_the_restricted_profile_accept_it(release, values, count):
    release.validate(values)
    release.install(values)
    assert len(release.pods()) == count


def test_the_schemas_refuse_a_misspelled_field(release):
    with pytest.raises(RefusedError, match=r"unknown field.*resources\.limit"):
        release.validate(SECURE | {"resources": {"limit": {"cpu": 1}}})


def test_xdp_rdma_and_huge_pages_need_the_privileged_profile(plane, release):
    release.install(PRIVILEGED)

    def refusals():
        return " ".join(event["message"] for event in release.get("events").values())

    eventually(lambda: 'violates PodSecurity "restricted' in refusals())
    for cause in "host namespaces", "privileged", "hostPath", '"NET_ADMIN"', "runAsUser=0":
        assert cause in refusals()
    assert not release.get("pods")
    trusted = Release(plane, "privileged")
    trusted.validate(PRIVILEGED)
    trusted.install(PRIVILEGED)
    assert len(trusted.pods()) == 3


def test_members_and_shards_have_names_before_they_are_ready(release):
    release.install(CLUSTER | {"replicas": 2, "shards": [{"count": 2}]})
    for pod in release.pods():
        release.report(pod, ready=False)

    def published():
        """The names that a cluster's DNS would serve."""
        return {
            f"{endpoint['hostname']}.{each['metadata']['labels']['kubernetes.io/service-name']}"
            f".{release.namespace}.svc:{port['port']}"
            for each in release.get("endpointslices").values()
            for endpoint in each["endpoints"] or []
            for port in each["ports"]
            if endpoint["conditions"]["ready"] and port["name"] == "grpc"
        }

    eventually(lambda: published() == set(release.addresses("shards-2")))


def test_a_drain_takes_one_member_and_one_replica_of_a_shard(release):
    release.install(CLUSTER | {"shards": [{"count": 2, "replicas": 2}]})
    for pod in release.pods():
        release.report(pod, ready=True)

    def allowed():
        return [each["status"]["disruptionsAllowed"] for each in release.get("pdb").values()]

    eventually(lambda: allowed() == [1, 1, 1])
    for name in "graph", "graph-shard-0-of-2", "graph-shard-1-of-2":
        release.evict(f"{name}-0")
        with pytest.raises(RefusedError, match="disruption budget"):
            release.evict(f"{name}-1")


def test_a_rollout_restarts_one_member_at_a_time(release):
    release.install(CLUSTER)
    for pod in release.pods():
        release.report(pod, ready=True)

    def replaced():
        return {name for name, pod in release.get("pods").items() if "--queue=9" in json.dumps(pod)}

    release.install(CLUSTER | {"extraArgs": ["--queue=9"]})
    eventually(lambda: replaced() == {"graph-2"}, 60)
    start = time.monotonic()
    release.report("graph-2", ready=True)
    eventually(lambda: replaced() == {"graph-1", "graph-2"}, 60)
    assert time.monotonic() - start > 8, "the first had no time to get in sync"


def test_the_first_release_upgrades_with_no_change_but_the_image(plane, tmp_path):
    same = {"image": {"tag": "same"}}  # By default, each chart names the image of its release.
    folder = CHART.relative_to(ROOT)
    output("git", "-C", ROOT, "archive", f"--output={tmp_path}/old.tar", FIRST_RELEASE, folder)
    output("tar", "--extract", "--file=old.tar", cwd=tmp_path)
    secrets = {"kafka": {"source": "kafka/edges", "configSecret": "a"}, "extraArgs": ["--queue=9"]}
    for values in EVERYTHING, SECURE | secrets, {"insecure": True, "readOnly": True, "replicas": 2}:
        assert render(values | same) == render(values | same, tmp_path / folder)
    release = Release(plane, "privileged")
    release.install(PRIVILEGED | same, chart=tmp_path / folder)
    # With this flag, the values that are new since then have no defaults.
    release.install({}, "--reuse-values")
    assert release.get("statefulsets")["graph"]["metadata"]["generation"] == 1


def test_a_running_graph_must_found_its_cluster_alone(release):
    release.install(SECURE)
    with pytest.raises(RefusedError, match="must found the cluster"):
        release.install(CLUSTER)
    release.install(CLUSTER | {"replicas": 1})
    release.install(CLUSTER)
    assert len(release.pods()) == 3


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def kubelet(release, authority, tmp_path):
    names = [f"DNS:*.graph-{service}.{release.namespace}.svc" for service in ("pods", "shards")]
    secrets = {
        "pair": secret_of(authority, "daemon", ",".join(names)),
        "access": {"tokens": f"write {TOKEN}\n"},
    }
    with Kubelet(tmp_path, secrets) as running:
        yield running


@pytest.fixture
def connect(authority):
    return lambda addresses: ag.connect(addresses, "tcp", tls_ca=authority.path, token=TOKEN)


@pytest.fixture
def cluster(kubelet, tmp_path):
    """The values of a cluster on an etcd that has an authority of its own, and checks clients."""
    authority = Authority(tmp_path, "etcd-authority")
    certificate, key = authority.sign("etcd")
    kubelet.secrets["etcd"] = secret_of(authority, "member")
    tls = f"--cert-file={certificate}", f"--key-file={key}", f"--trusted-ca-file={authority.path}"
    with Etcd(tmp_path / "etcd", None, *tls, "--client-cert-auth") as etcd:
        yield CLUSTER | {"etcd": CLUSTER["etcd"] | {"endpoints": [etcd.address]}}


def await_primary(connect, addresses):
    """Returns the name of the primary's pod, once every member is in sync with it."""
    line = f"\naethergraph_replication_in_sync_members {len(addresses)}\n"

    def primaries():
        return [each for each in addresses if line in connect(each).metrics().to_prometheus()]

    eventually(primaries)
    return primaries()[0].split(".")[0]


def batches(graph):
    return as_bytes(NeighborLoader(graph, [5, 5], np.arange(300), batch_size=100, seed=1))


def test_members_elect_a_primary_and_outlive_it(release, kubelet, cluster, connect):
    notes = release.install(cluster)
    addresses = re.findall(r'"(\S+)",', notes)
    assert addresses == release.addresses("whole")
    kubelet.run(release.pods())
    graph = connect(addresses)
    graph.add_nodes(3)
    kubelet.kill(await_primary(connect, addresses))
    assert graph.add_nodes(4) == 3
    kubelet.run(release.pods())
    await_primary(connect, addresses)
    assert [connect(address).num_nodes for address in addresses] == [7, 7, 7]


def test_the_manuals_command_promotes_a_member_that_was_not_in_sync(
    release, kubelet, cluster, connect, tmp_path
):
    release.install(cluster | {"replicas": 1})
    kubelet.run(release.pods())
    kubelet.kill("graph-0")
    release.install(cluster | {"replicas": 2})
    kubelet.start({"graph-1": release.pods()["graph-1"]})
    (example,) = section("deploying.md#commands-in-a-pod").examples
    command = example.code.partition("kubectl exec graph-1 -- ")[2]
    command = command.replace("/etc/aethergraph", str(tmp_path / "graph-1/secrets"))
    command = command.replace(".default.", f".{release.namespace}.")
    # It is refused until the lease of the last primary has expired.
    eventually(lambda: "is the primary" in run("sh", "-c", command).stdout, 60)
    assert connect(release.addresses("whole")[1]).add_nodes(1) == 0


def test_shards_follow_the_members_and_a_second_set_joins(release, kubelet, cluster, connect):
    random_graph().save(kubelet.volume("graph-0") / "graph")
    two, three = SHARDED["shards"]
    notes = release.install(cluster | {"shards": [two]})
    assert re.findall(r'"(\S+)",', notes)[:7] == release.addresses("shards-2")
    kubelet.run(release.pods())
    members = release.addresses("whole")
    graph = connect(release.addresses("shards-2"))
    kubelet.kill(await_primary(connect, members))
    kubelet.kill("graph-shard-1-of-2-0")
    graph.update_features("x", [0, 1], np.ones((2, 64), np.float32))
    assert (graph.get_features("x", [0, 1]) == 1).all()

    release.install(cluster | {"shards": [two, three]})
    # No pod of the first set, and no member, has to restart.
    assert {each["metadata"]["generation"] for each in release.get("statefulsets").values()} == {1}
    kubelet.run(release.pods())
    only_shards = [each for each in release.addresses("shards-3") if each not in members]
    assert batches(connect(only_shards)) == batches(graph) == batches(connect(members))


def test_shards_follow_a_lone_daemon_by_client_certificates(release, kubelet, authority):
    tls = {"secret": "pair", "clientCaSecret": "pair", "serverName": "graph.example"}
    kubelet.secrets["pair"] = secret_of(authority, "daemon", "DNS:graph.example")
    (whole := random_graph()).save(kubelet.volume("graph-0") / "graph")
    release.install({"tls": tls, "shards": [{"count": 2}]})
    kubelet.run(release.pods())
    certificate, key = authority.sign("trainer")
    security = {"tls_cert": certificate, "tls_key": key, "server_name": "graph.example"}
    graph = ag.connect(release.addresses("shards-2"), "tcp", tls_ca=authority.path, **security)
    assert batches(graph) == batches(whole)


def test_shards_read_a_shared_volume(release, kubelet, connect):
    (whole := random_graph()).save(kubelet.volume("files") / "graph")
    release.install(SHARED_VOLUME)
    kubelet.run(release.pods())
    assert not release.get("persistentvolumeclaims")
    assert batches(connect(release.addresses("shards-2"))) == batches(whole)
