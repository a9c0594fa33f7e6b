"""The measurements behind the engine's choices: instruction sets, and the table for local ids."""

import subprocess
from pathlib import Path

from .harness import Run


def run_program(run: Run, name: str, *arguments: str) -> None:
    """Builds a C++ benchmark of this folder, and runs it on one core."""
    root = Path(__file__).parent.parent
    subprocess.run(
        [root / "dev", "bazel", "build", f"//benchmarks:{name}"], check=True, capture_output=True
    )
    run.pin()
    subprocess.run([root / "bazel-bin/benchmarks" / name, *arguments], check=True)


def kernels(run: Run) -> None:
    run_program(run, "kernels")
