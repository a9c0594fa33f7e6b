"""Renders the Helm chart, and does for its pods what a kubelet would."""

import json
from http.client import HTTPConnection
from pathlib import Path

import yaml

from support import ROOT
from support.programs import output

CHART = ROOT / "deploy/helm/aethergraph"
TOKEN = "0123456789abcdef0123456789abcdef"
SECURE = {"tls": {"secret": "pair"}, "tokens": {"secret": "access"}}
LOOPBACK = {"bindAddress": "127.0.0.1", "ports": {"grpc": 0, "metrics": 0, "datagrams": 0}}
# All that the first release could set at once.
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
CLUSTER = SECURE | {
    "tls": {"secret": "pair", "caSecret": "pair"},
    "etcd": {"endpoints": ["etcd:2379"], "caSecret": "etcd", "clientSecret": "etcd"},
    "replicas": 3,
}
SHARDED = CLUSTER | {"shards": [{"count": 2, "replicas": 2}, {"count": 3}]}
SHARED_VOLUME = SECURE | {
    "readOnly": True,
    "replicas": 0,
    "storage": {"claim": "files"},
    "shards": [{"count": 2}],
}


def render(values, chart=CHART):
    text = output("helm", "template", "graph", chart, "--values=-", input=json.dumps(values))
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text)}


def pod_of(values, name="graph"):
    return render(values)["StatefulSet", name]["spec"]["template"]["spec"]


def secret_of(authority, name, hosts="IP:127.0.0.1"):
    """A Secret with a new certificate, as cert-manager writes it."""
    files = *authority.sign(name, hosts), authority.path
    keys = "tls.crt", "tls.key", "ca.crt"
    return {key: file.read_text() for key, file in zip(keys, files, strict=True)}


def mount(pod, root, secrets, name="graph-0"):
    """Lays the pod's volumes out under `root`, and returns its daemon's command for there."""
    (container,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"] or []}
    arguments = container["args"]
    for variable in container.get("env", []):
        assert variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name"
        arguments = [word.replace(f"$({variable['name']})", name) for word in arguments]
    for place in container["volumeMounts"]:
        (folder := root / place["name"]).mkdir(exist_ok=True, parents=True)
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
