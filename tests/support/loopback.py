"""For programs that listen on every interface."""

import pytest

from rigs import loopback


def run_on_loopback(*command, **options):
    if reason := loopback.unavailable():
        pytest.skip(f"a network of loopback alone: {reason}")
    result = loopback.run(*command, capture_output=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
