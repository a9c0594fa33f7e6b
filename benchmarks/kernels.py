"""The measurements behind the engine's choices: instruction sets, and the table for local ids."""

import subprocess
from pathlib import Path

from .harness import ROOT, Run


def build_program(name: str) -> Path:
    """A C++ benchmark of this folder."""
    subprocess.run(
        [ROOT / "dev", "bazel", "build", f"//benchmarks:{name}"], check=True, capture_output=True
    )
    return ROOT / "bazel-bin/benchmarks" / name


def run_program(run: Run, name: str, *arguments: str) -> str:
    """Runs one on one core, and returns its output."""
    program = build_program(name)
    run.pin()
    return subprocess.check_output([program, *arguments], text=True)


def kernels(run: Run) -> None:
    print(run_program(run, "kernels"))
