"""Runs the tools that check what we ship, and a daemon from a whole command line."""

import contextlib
import shutil
import subprocess

import pytest

from support import run


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"it needs {program}; .ci/run lists the Debian packages")


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def serving(*command, **options):
    """Gives the addresses of the daemon's ready line, and expects it to stop cleanly."""
    arguments = list(map(str, command))
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, **options) as daemon:
        try:
            words = daemon.stdout.readline().split()
            assert words[:1] == ["ready"]
            yield dict(word.split("=") for word in words[1:])
            daemon.terminate()
            assert daemon.wait(30) == 0
        finally:
            daemon.kill()
