"""Apache Kafka's own broker, as one KRaft process on loopback.

Maven fetches it on first use, into $AETHERGRAPH_CACHE.
"""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from .certificates import Authority
from .kafka import Cluster

VERSION = "4.1.1"
USER, PASSWORD = "ann", "a-password-for-tests"

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>aethergraph</groupId><artifactId>broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# These make it small and quick to start.
_JAVA = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_LISTENERS = ["PLAINTEXT", "SSL", "SASL_SSL", "CONTROLLER"]
_LOGIN = "org.apache.kafka.common.security.{}LoginModule required {};"

_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
    ),
    "auto.create.topics.enable": "false",
    # Its own topics are as small as they can be.
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.index.size.max.bytes": 1 << 20,
    "log.cleaner.dedupe.buffer.size": 2 << 20,
    "num.network.threads": 1,
    "num.io.threads": 2,
    # Retention, compaction and the return after a crash take seconds, not minutes.
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 500,
    "log.cleaner.backoff.ms": 500,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 5000,
    # A topic is open to all until it has a rule.
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    "super.users": "User:ANONYMOUS",
    "ssl.keystore.type": "PEM",
    "ssl.truststore.type": "PEM",
    "listener.name.ssl.ssl.client.auth": "required",
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
    "listener.name.sasl_ssl.plain.sasl.jaas.config": _LOGIN.format(
        "plain.Plain", f'user_{USER}="{PASSWORD}"'
    ),
    "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": _LOGIN.format("scram.Scram", ""),
}


def _jars() -> Path:
    return Path(os.environ["AETHERGRAPH_CACHE"], "kafka", VERSION)


def unavailable() -> str | None:
    """Why it cannot run here."""
    if not shutil.which("java"):
        return "Kafka's broker needs Java 17, and there is no `java`"
    said = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    if not (version := re.search(r'version "(\d+)', said)) or int(version[1]) < 17:
        return "Kafka's broker needs Java 17, and `java` is older"
    if not _jars().exists() and not shutil.which("mvn"):
        return "fetching Kafka's broker needs Maven, and there is no `mvn`"
    return None


def _users_path() -> str:
    """PATH without Bazel's Java, which lacks the certificates that the machine's own trusts."""
    tools = Path(os.environ["AETHERGRAPH_TOOLCHAIN"], "bin")
    return os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != tools)


def _fetch() -> None:
    _jars().parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_jars().parent) as folder:
        Path(folder, "pom.xml").write_text(_POM)
        repository = Path(os.environ["AETHERGRAPH_CACHE"], "maven")
        places = f"-Dmaven.repo.local={repository}", "-DoutputDirectory=jars"
        command = ["mvn", "-B", "-q", *places, _COPY_JARS]
        subprocess.run(command, cwd=folder, env=os.environ | {"PATH": _users_path()}, check=True)
        Path(folder, "jars").rename(_jars())


def _free_addresses(names: list[str]) -> dict[str, str]:
    """The broker cannot take port 0, because it must come back on the same ports."""
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        return {n: f"127.0.0.1:{s.getsockname()[1]}" for n, s in zip(names, sockets, strict=True)}


class Broker(Cluster):
    """Keeps its files in `directory`.

    `address` takes plain text. `addresses["SSL"]` needs a client's certificate from `authority`,
    and `addresses["SASL_SSL"]` needs USER and PASSWORD, by PLAIN or SCRAM-SHA-256.
    """

    def __init__(self, directory: Path) -> None:
        if not _jars().exists():
            _fetch()
        self._directory = directory
        self._java = [*_JAVA, f"-Djava.io.tmpdir={directory}", "-cp", f"{_jars()}/*"]
        self.authority = Authority(directory)
        self.addresses = _free_addresses(_LISTENERS)
        self.address = self.addresses["PLAINTEXT"]
        self._config = self._configure()
        user = f"--add-scram=SCRAM-SHA-256=[name={USER},password={PASSWORD}]"
        format_ = "format", "--cluster-id=QWV0aGVyR3JhcGggdGVzdA", f"--config={self._config}", user
        command = [*self._java, "kafka.tools.StorageTool", *format_]
        subprocess.run(command, check=True, capture_output=True)

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()

    def create(self, topic: str, partitions: int = 1, **settings: object) -> str:
        """Returns what `--kafka` takes. A setting is such as `retention_ms=1000`."""
        dotted = {key.replace("_", "."): str(value) for key, value in settings.items()}
        with self.client() as client:
            client.create_topic(topic, partitions, dotted)
        return f"{self.address}/{topic}"

    def segment(self, topic: str, partition: int = 0) -> Path:
        """The first file of a partition's messages."""
        return self._directory / f"data/{topic}-{partition}/{0:020}.log"

    @contextlib.contextmanager
    def down(self, crash: bool = False) -> Iterator[None]:
        """Stops the broker for the block, and then starts it again."""
        (self.process.kill if crash else self.process.terminate)()
        self.process.wait()
        try:
            yield
        finally:
            self._start()

    def _configure(self) -> Path:
        certificate, key = self.authority.sign("broker")
        (keystore := self._directory / "broker.pem").write_text(
            key.read_text() + certificate.read_text()
        )
        settings = _SETTINGS | {
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "log.dirs": self._directory / "data",
            "ssl.keystore.location": keystore,
            "ssl.truststore.location": self.authority.path,
        }
        path = self._directory / "server.properties"
        path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        return path

    def _start(self) -> None:
        log = self._directory / "broker.log"
        with log.open("w") as output:
            command = [*self._java, "kafka.Kafka", str(self._config)]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError(f"the broker did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)
