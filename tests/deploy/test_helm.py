"""The chart, by Helm, and by running a daemon as the kubelet would run its pod."""

import json
import tomllib
from http.client import HTTPConnection
from pathlib import Path

import pytest
import yaml
from support import ROOT, eventually, random_graph, run
from support.programs import output, serving

import aethergraph as ag
from rigs.certificates import Authority
from rigs.kafka import MockCluster

CHART = ROOT / "deploy/helm/aethergraph"
TOKEN = "0123456789abcdef0123456789abcdef"
SECURE = {"tls": {"secret": "pair"}, "tokens": {"secret": "access"}}
LOOPBACK = {"bindAddress": "127.0.0.1", "ports": {"grpc": 0, "metrics": 0, "datagrams": 0}}
EVERYTHING = SECURE | {
    "datagrams": {"enabled": True, "xdpInterface": "eth0", "keySecret": "signing"},
    "hostNetwork": True,
    "hugePages": True,
    "initContainers": [{"name": "fill", "image": "busybox"}],
    "kafka": {"source": "kafka:9092/edges"},
    "podMonitor": {"enabled": True, "labels": {"release": "watch"}},
    "rdma": {"resource": "rdma/hca"},
    "replicas": 3,
    "resources": {"limits": {"memory": "8Gi"}},
    "storage": {"className": "fast"},
}


def render(values):
    text = output("helm", "template", "graph", CHART, "--values=-", input=json.dumps(values))
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text)}


def pod_of(values):
    return render(values)["StatefulSet", "graph"]["spec"]["template"]["spec"]


def mount(pod, root, secrets):
    """Lays the pod's volumes out under `root`, and returns its daemon's command for there."""
    (container,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"] or []}
    arguments = container["args"]
    for place in container["volumeMounts"]:
        (folder := root / place["name"]).mkdir(exist_ok=True)
        arguments = [word.replace(place["mountPath"], str(folder)) for word in arguments]
        for source in (
            volumes[place["name"]]["projected"]["sources"] if place.get("readOnly") else []
        ):
            for item in source["secret"]["items"]:
                (folder / item["path"]).write_text(secrets[source["secret"]["name"]][item["key"]])
    assert Path(arguments[0]).is_relative_to(root / "data")
    return "aethergraphd", *arguments


def probe(pod, kind, addresses):
    request = pod["containers"][0][kind]["httpGet"]
    connection = HTTPConnection(addresses[request["port"]], timeout=10)
    try:
        connection.request("GET", request["path"])
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize("values", [{"insecure": True}, SECURE, EVERYTHING])
def test_lint(values):
    report = output("helm", "lint", "--strict", CHART, "--values=-", input=json.dumps(values))
    assert "0 chart(s) failed" in report


def test_its_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


@pytest.mark.parametrize(
    ("values", "hint"),
    [
        ({}, "or else insecure"),
        ({"tls": {"secret": "pair"}}, "or else insecure"),
        ({"tokens": {"secret": "access"}}, "or else insecure"),
        (SECURE | {"replicas": 2}, "do not share writes"),
        (SECURE | {"datagrams": {"enabled": True}}, "keySecret"),
        (SECURE | {"datagrams": {"xdpInterface": "eth0"}}, "needs datagrams.enabled"),
        (SECURE | {"readOnly": True, "kafka": {"source": "kafka/edges"}}, "with readOnly"),
    ],
)
def test_values_that_cannot_work_are_refused(values, hint):
    result = run("helm", "template", CHART, "--values=-", input=json.dumps(values))
    assert result.returncode == 1
    assert hint in result.stderr


def test_a_pod_with_every_secret_serves_and_passes_its_probes(tmp_path):
    authority = Authority(tmp_path)
    certificate, key = authority.sign("either-end")
    secrets = {
        "pair": {"tls.crt": certificate.read_text(), "tls.key": key.read_text()},
        "clients": {"ca.crt": authority.path.read_text()},
        "access": {"tokens": f"write {TOKEN}\n"},
        "signing": {"datagram.key": TOKEN},
        "brokers": {"kafka.conf": "client.id=graph\n"},
    }
    client = {"tls_ca": authority.path, "tls_cert": certificate, "tls_key": key}
    with MockCluster() as cluster:
        values = {
            "tls": {"secret": "pair", "clientCaSecret": "clients"},
            "datagrams": {"enabled": True, "keySecret": "signing"},
            "kafka": {"source": cluster.create("edges"), "configSecret": "brokers"},
            "extraArgs": ["--threads=2"],
        }
        pod = pod_of(SECURE | LOOPBACK | values)
        with serving(*mount(pod, tmp_path, secrets)) as addresses:
            assert probe(pod, "livenessProbe", addresses) == 200
            assert probe(pod, "readinessProbe", addresses) == 200
            graph = ag.connect(addresses["grpc"], token=TOKEN, **client)
            graph.add_nodes(1)
            with ag.EventSender(addresses["udp"], key=TOKEN) as sender:
                sender.add_nodes(2)
            cluster.produce("edges", [b'{"op": "add_nodes", "count": 4}'])
            eventually(lambda: graph.num_nodes == 7)
            with pytest.raises(ag.AccessError):
                ag.connect(addresses["grpc"], **client)


def test_a_read_only_replica(tmp_path):
    pod = pod_of(LOOPBACK | {"insecure": True, "readOnly": True, "replicas": 2})
    command = mount(pod, tmp_path, {})
    random_graph().save(command[1])
    with serving(*command) as addresses:
        graph = ag.connect(addresses["grpc"])
        assert graph.num_nodes == 2000
        with pytest.raises(ag.StateError, match="read-only"):
            graph.add_nodes(1)


def test_only_xdp_and_rdma_bring_privileges():
    plain = pod_of(SECURE)
    assert plain["securityContext"]["runAsNonRoot"]
    assert not plain["initContainers"]
    assert plain["containers"][0]["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    (rdma,) = pod_of(SECURE | {"rdma": {"resource": "rdma/hca"}})["containers"]
    assert rdma["securityContext"]["capabilities"]["add"] == ["IPC_LOCK"]
    (both,) = pod_of(EVERYTHING)["containers"]
    assert {"--xdp=eth0:7000", "--rdma=auto"} <= set(both["args"])
    assert both["resources"] == {"limits": {"memory": "8Gi", "rdma/hca": 1}}
    added = " ".join(f"CAP_{name}" for name in both["securityContext"]["capabilities"]["add"])
    assert f"AmbientCapabilities={added}\n" in (ROOT / "deploy/systemd/xdp.conf").read_text()


def test_the_objects_refer_to_each_other():
    objects = render(EVERYTHING)
    pods = objects["StatefulSet", "graph"]["spec"]
    pod = pods["template"]["spec"]
    labels = pods["template"]["metadata"]["labels"]
    ports = {port["name"] for port in pod["containers"][0]["ports"]}
    headless = objects["Service", pods["serviceName"]]["spec"]
    first = objects["Service", "graph"]["spec"]
    monitor = objects["PodMonitor", "graph"]["spec"]
    assert headless["selector"] == pods["selector"]["matchLabels"] == labels
    assert first["selector"] == labels | {"statefulset.kubernetes.io/pod-name": "graph-0"}
    assert {port["targetPort"] for port in headless["ports"] + first["ports"]} == ports
    assert monitor["selector"]["matchLabels"] == labels
    assert labels[monitor["jobLabel"]] == "aethergraph"
    volumes = pod["volumes"] + [claim["metadata"] for claim in pods["volumeClaimTemplates"]]
    containers = pod["containers"] + pod["initContainers"]
    mounts = {place["name"] for each in containers for place in each.get("volumeMounts", [])}
    assert mounts == {volume["name"] for volume in volumes}


def test_huge_pages_are_turned_on_but_never_down(tmp_path):
    (tmp_path / "enabled").write_text("[always] madvise never\n")
    (tmp_path / "shmem_enabled").write_text("always within_size advise [never] deny force\n")
    output(*pod_of(EVERYTHING)["initContainers"][0]["command"], cwd=tmp_path)
    assert (tmp_path / "enabled").read_text().startswith("[always]")
    assert (tmp_path / "shmem_enabled").read_text() == "advise\n"
