"""The chart, by Helm, and by running a daemon as the kubelet would run its pod."""

import json
import re
import tomllib

import pytest
import yaml
from support import ROOT, eventually, random_graph, run
from support.chart import (
    CHART,
    CLUSTER,
    EVERYTHING,
    LOOPBACK,
    SECURE,
    SHARDED,
    SHARED_VOLUME,
    TOKEN,
    mount,
    pod_of,
    probe,
    render,
)
from support.programs import output, serving

import aethergraph as ag
from rigs.certificates import Authority
from rigs.kafka import MockCluster

KAFKA = {"source": "kafka:9093/edges"}


@pytest.mark.parametrize("values", [{"insecure": True}, SECURE, EVERYTHING, SHARDED, SHARED_VOLUME])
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
        (SECURE | {"storage": {"claim": "files"}}, "needs readOnly"),
        (SECURE | {"kafka": {"caSecret": "brokers"}}, "need kafka.source"),
        (SECURE | {"kafka": KAFKA | {"clientSecret": "reader"}}, "need kafka.protocol"),
        ({"insecure": True, "tls": {"caSecret": "pair"}}, "need tls.secret"),
        (SECURE | {"etcd": {"caSecret": "etcd"}}, "need etcd.endpoints"),
        (CLUSTER | {"etcd": {"endpoints": "etcd:2379"}}, "is a list"),
        (CLUSTER | {"etcd": {"endpoints": ["https://etcd:2379"]}}, "not HOST:PORT"),
        (CLUSTER | {"etcd": {"endpoints": ["etcd:2379"], "clusterName": "a/b"}}, "slash"),
        (CLUSTER | {"readOnly": True}, "either etcd.endpoints or readOnly"),
        (CLUSTER | {"datagrams": {"enabled": True, "keySecret": "key"}}, "may not be the primary"),
        (CLUSTER | {"storage": {"path": "graph.bin"}}, "no log to follow"),
        (CLUSTER | SECURE, "must trust each other"),
        (SECURE | {"shards": [{"count": 2}]}, "must trust each other"),
        (CLUSTER | {"shards": 4}, "is a list"),
        (CLUSTER | {"shards": [4]}, "needs a count"),
        (CLUSTER | {"shards": [{"count": 2.5}]}, "needs a count"),
        (CLUSTER | {"shards": [{"count": 2, "replicas": 0}]}, "whole number from 1"),
        (CLUSTER | {"shards": [{"count": 2, "replica": 2}]}, 'no value "replica"'),
        (CLUSTER | {"shards": [{"count": 2, "storage": {"claim": "files"}}]}, "only size and"),
        (CLUSTER | {"shards": [{"count": 2}, {"count": 2}]}, "two sets"),
        (SHARDED | {"replicas": 0}, "a daemon to follow"),
        (SHARDED | {"etcd": {}, "kafka": KAFKA}, "each replica has its own"),
        (SHARED_VOLUME | {"storage": {}}, "set storage.claim"),
    ],
)
def test_values_that_cannot_work_are_refused(values, hint):
    assert hint in refusal(values)


def refusal(values, release="graph"):
    result = run("helm", "template", release, CHART, "--values=-", input=json.dumps(values))
    assert result.returncode == 1
    return result.stderr


def test_a_release_whose_name_leaves_no_room_for_shards_is_refused():
    assert "give the release a shorter one" in refusal(SHARDED, "g" * 40)


def test_it_allows_as_many_followers_as_a_primary_takes():
    feed = (ROOT / "server/replication/feed.h").read_text()
    most = int(re.search(r"kMaxFollowers = (\d+)", feed)[1])
    values = CLUSTER | {"shards": [{"count": 1, "replicas": most - 2}]}
    assert render(values)
    assert f"takes {most} followers" in refusal(values | {"replicas": 4})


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


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels[rule["key"]] in rule["values"] for rule in selector.get("matchExpressions", [])
    )


def test_each_selector_takes_only_the_pods_that_it_is_for():
    objects = render(SHARDED | {"podMonitor": {"enabled": True}})
    sets = {name: item["spec"] for (kind, name), item in objects.items() if kind == "StatefulSet"}

    def taken(selector):
        labels = {name: spec["template"]["metadata"]["labels"] for name, spec in sets.items()}
        return {name for name in sets if selects(selector, labels[name])}

    assert len(sets) == 6
    assert taken(objects["PodMonitor", "graph"]["spec"]["selector"]) == set(sets)
    for name, spec in sets.items():
        assert taken(spec["selector"]) == {name}
        headless = objects["Service", spec["serviceName"]]["spec"]
        expected = {name} if name == "graph" else set(sets) - {"graph"}
        assert taken({"matchLabels": headless["selector"]}) == expected
        if spec["replicas"] > 1:
            (spread,) = spec["template"]["spec"]["topologySpreadConstraints"]
            budget = objects["PodDisruptionBudget", name]["spec"]
            assert taken(spread["labelSelector"]) == taken(budget["selector"]) == {name}


def test_a_set_of_shards_has_values_of_its_own_and_no_streams():
    own = {"storage": {"size": "1Ti"}, "extraArgs": ["--queue=9"], "nodeSelector": {"big": "yes"}}
    values = CLUSTER | {
        "kafka": KAFKA | {"protocol": "SSL", "caSecret": "brokers"},
        "extraArgs": ["--kafka-on-error=stop"],
        "initContainers": [{"name": "fill", "image": "busybox"}],
        "nodeSelector": {"disk": "fast"},
        "storage": {"className": "fast"},
        "shards": [{"count": 1} | own, {"count": 2}],
    }
    objects = render(values)
    for name, size, nodes in [
        ("graph-shard-0-of-1", "1Ti", {"big": "yes"}),
        ("graph-shard-1-of-2", "20Gi", {"disk": "fast"}),
    ]:
        spec = objects["StatefulSet", name]["spec"]
        pod, claim = spec["template"]["spec"], spec["volumeClaimTemplates"][0]["spec"]
        assert (claim["resources"]["requests"]["storage"], pod["nodeSelector"]) == (size, nodes)
        assert claim["storageClassName"] == "fast"
        assert ("--queue=9" in pod["containers"][0]["args"]) == (size == "1Ti")
        assert not re.search("kafka|brokers|etcd|--cluster|busybox", json.dumps(pod))


def test_secrets_are_mounted_whole_so_that_renewals_arrive():
    tls = {"protocol": "SSL", "caSecret": "brokers", "clientSecret": "reader"}
    pod = pod_of(CLUSTER | {"kafka": KAFKA | tls})
    (volume,) = pod["volumes"]
    paths = [source["secret"]["items"][0]["path"] for source in volume["projected"]["sources"]]
    assert len(set(paths)) == len(paths) == 10
    assert "subPath" not in json.dumps(pod)


def test_huge_pages_are_turned_on_but_never_down(tmp_path):
    (tmp_path / "enabled").write_text("[always] madvise never\n")
    (tmp_path / "shmem_enabled").write_text("always within_size advise [never] deny force\n")
    output(*pod_of(EVERYTHING)["initContainers"][0]["command"], cwd=tmp_path)
    assert (tmp_path / "enabled").read_text().startswith("[always]")
    assert (tmp_path / "shmem_enabled").read_text() == "advise\n"
