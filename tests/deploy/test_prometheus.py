"""The alerts and the dashboard, by promtool and by a Prometheus that scrapes a busy daemon."""

import contextlib
import json
import math
import re
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml
from support import ROOT, eventually, one_batch, random_graph, run
from support.programs import need, output

import aethergraph as ag
from rigs.certificates import Authority

ALERTS = ROOT / "deploy/prometheus/alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())
TARGETS = {
    f"{panel['title']}: {target['refId']}": target
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}


def get(address, path):
    with contextlib.closing(HTTPConnection(address, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


class Prometheus:
    """Scrapes one daemon five times a second."""

    def __init__(self, directory, target):
        self.target = target
        job = {"job_name": "aethergraph", "static_configs": [{"targets": [target]}]}
        config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
        (directory / "prometheus.yml").write_text(json.dumps(config))
        self._log = directory / "log"
        with self._log.open("w") as log:
            command = "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series"
            listen = "--web.listen-address=127.0.0.1:0"
            self._process = subprocess.Popen([*command, listen], cwd=directory, stderr=log)

    def wait(self):
        eventually(lambda: "Server is ready" in self._log.read_text())
        eventually(lambda: "Listening on" in self._log.read_text())  # It may come second.
        self._address = re.search(r'"Listening on" address=(\S+)', self._log.read_text())[1]
        eventually(lambda: self.query("up == 1"), seconds=60)

    def query(self, expression):
        """The labels and value of each series."""
        answer = json.loads(get(self._address, "/api/v1/query?" + urlencode({"query": expression})))
        assert answer["status"] == "success", answer
        return [(each["metric"], float(each["value"][1])) for each in answer["data"]["result"]]

    def close(self):
        self._process.kill()
        self._process.wait()


def work(daemon, authority):
    for transport in "shm", "tcp":
        graph = ag.connect(daemon.address, transport, tls_ca=authority.path)
        one_batch(graph, [10, 10], range(100))
    graph.insert_edges([1], [2])
    graph.checkpoint()
    with ag.EventSender(daemon.addresses["udp"]) as sender:
        sender.add_nodes(1)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    need("prometheus")
    directory = tmp_path_factory.mktemp("prometheus")
    random_graph().save(directory / "graph")
    certificate, key = (authority := Authority(directory)).sign("daemon")
    tls = f"--tls-cert={certificate}", f"--tls-key={key}"
    with (
        ag.Daemon(directory / "graph", "--udp=127.0.0.1:0", *tls) as daemon,
        contextlib.closing(Prometheus(directory, daemon.addresses["metrics"])) as server,
    ):
        server.wait()
        # A rate needs two scrapes that differ, of series that may begin with the first work.
        for _ in range(2):
            work(daemon, authority)
            done = time.time()
            eventually(lambda done=done: server.query(f"timestamp(up) > {done + 0.5}"))
        yield server


def test_promtool_accepts_the_rules():
    need("promtool")
    assert f"{len(RULES)} rules found" in output("promtool", "check", "rules", ALERTS)


def test_each_alert_fires_when_it_should():
    need("promtool")
    cases = Path(__file__).with_name("alerts_test.yml")
    assert "SUCCESS" in output("promtool", "test", "rules", cases)
    assert all(f'"{rule["alert"]}"' in cases.read_text() for rule in RULES)


def test_promtool_accepts_the_daemons_metrics(prometheus):
    need("promtool")
    text = get(prometheus.target, "/metrics")
    ours = re.findall(r"^(?:# \w+ )?aethergraph_.*\n", text, re.MULTILINE)
    result = run("promtool", "check", "metrics", input="".join(ours))
    assert (bool(ours), result.returncode, result.stderr) == (True, 0, "")


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_reads_what_the_daemon_exports_and_is_quiet(prometheus, rule):
    selectors = re.findall(r"\b(aethergraph_\w+|up)(\{.*?\})?", rule["expr"])
    assert selectors
    for name, matchers in selectors:
        series = prometheus.query(name)
        assert series, name
        assert set(re.findall(r'(\w+)[=!~]+"', matchers)) <= series[0][0].keys()
    if rule["alert"] != "AetherGraphSlowSyncs":  # That is up to this host's disk.
        assert prometheus.query(rule["expr"]) == []


@pytest.mark.parametrize("name", TARGETS)
def test_a_panel_has_data(prometheus, name):
    target = TARGETS[name]
    expression = target["expr"].replace("$__rate_interval", "5m")
    series = prometheus.query(expression.replace("$instance", prometheus.target))
    assert any(math.isfinite(value) for _, value in series)
    assert set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])) <= series[0][0].keys()
    assert not prometheus.query(expression.replace("$instance", "another"))


def test_the_dashboard_lists_the_daemon(prometheus):
    (variable,) = (each for each in DASHBOARD["templating"]["list"] if each["name"] == "instance")
    name, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert [labels[label] for labels, _ in prometheus.query(name)] == [prometheus.target]
