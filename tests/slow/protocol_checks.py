"""Model-checks the protocol of a cluster with spin."""

import re
import shutil
from pathlib import Path

import pytest
from support import run

pytestmark = pytest.mark.skipif(
    not (shutil.which("spin") and shutil.which("gcc")), reason="it needs spin and gcc"
)

MODEL = Path(__file__).with_name("cluster.pml")
RULES = sorted(set(re.findall(r"BREAK_\w+", MODEL.read_text())))


def verify(directory, *macros):
    """What spin's verifier says once it has visited every state, or found an error."""
    for command in (
        ["spin", *(f"-D{macro}" for macro in macros), "-a", MODEL],
        ["gcc", "-O1", "-DSAFETY", "-DNOREDUCE", "-DBFS", "-o", "pan", "pan.c"],
        ["./pan", "-w24"],
    ):
        result = run(*command, cwd=directory, timeout=900)
        assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_no_write_is_lost_and_no_epoch_has_two_contents(tmp_path):
    report = verify(tmp_path)
    assert "errors: 0" in report
    assert "not completed" not in report
    assert "too small" not in report


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_is_needed(tmp_path, rule):
    assert "assertion violated" in verify(tmp_path, rule)
