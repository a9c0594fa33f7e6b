"""An authority and the certificates that it signs, made by the openssl command."""

import subprocess
import time
from pathlib import Path


class Authority:
    """Its own certificate is at `path`."""

    def __init__(self, directory: Path, name: str = "authority") -> None:
        self._directory = directory
        self.path, self._key = self._make(name)

    def sign(
        self, name: str, hosts: str = "IP:127.0.0.1", until: int | None = None
    ) -> tuple[Path, Path]:
        """A certificate and its key. It expires at `until`, a Unix time, or else in 30 days."""
        end = ["-not_after", time.strftime("%Y%m%d%H%M%SZ", time.gmtime(until))] if until else []
        return self._make(
            name,
            *("-CA", self.path, "-CAkey", self._key),
            *("-addext", f"subjectAltName={hosts}", "-addext", "basicConstraints=CA:FALSE"),
            *end,
        )

    def _make(self, name: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        request = "openssl req -x509 -days 30 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        files: list[str | Path] = ["-out", certificate, "-keyout", key]
        command = [*request.split(), "-subj", f"/CN={name}", *files, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key
