"""The chart, on a real API server and with a real Kafka broker."""

import sys
from pathlib import Path

import pytest
from support import eventually
from support.chart import LOOPBACK, mount, pod_of, secret_of
from support.loopback import run_on_loopback
from support.programs import serving

import aethergraph as ag
from rigs import kafka_broker, kubernetes


def test_the_chart_on_an_api_server(tmp_path):
    if reason := kubernetes.unavailable():
        pytest.skip(reason)
    run_on_loopback(
        *(sys.executable, "-m", "pytest", Path(__file__).with_name("kubernetes_scenarios.py")),
        *(f"--basetemp={tmp_path / 'inner'}", "-p", "no:cacheprovider", "--tb=short"),
    )


def test_a_pod_reads_from_a_broker_that_wants_a_certificate(tmp_path):
    if reason := kafka_broker.unavailable():
        pytest.skip(reason)
    with kafka_broker.Broker(tmp_path) as broker:
        broker.create("edges")
        broker.produce_lines("edges", ['{"op": "add_nodes", "count": 4}'])
        reader = secret_of(broker.authority, "reader")
        secrets = {
            "brokers": {"ca.crt": reader["ca.crt"]},
            "reader": {"user.crt": reader["tls.crt"], "user.key": reader["tls.key"]},
        }
        kafka = {
            "source": f"{broker.addresses['SSL']}/edges",
            "protocol": "SSL",
            "caSecret": "brokers",
            "clientSecret": "reader",
            "clientKeyPrefix": "user",
        }
        pod = pod_of(LOOPBACK | {"insecure": True, "kafka": kafka})
        with serving(*mount(pod, tmp_path / "pod", secrets)) as addresses:
            graph = ag.connect(addresses["grpc"])
            eventually(lambda: graph.num_nodes == 4, seconds=60)
