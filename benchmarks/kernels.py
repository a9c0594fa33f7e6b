"""The measurements behind the engine's choices: instruction sets, and the table for local ids."""

import subprocess

from .harness import ROOT, Run


def run_program(run: Run, name: str, *arguments: str) -> str:
    """Builds a C++ benchmark of this folder, runs it on one core, and returns its output."""
    subprocess.run(
        [ROOT / "dev", "bazel", "build", f"//benchmarks:{name}"], check=True, capture_output=True
    )
    run.pin()
    return subprocess.check_output([ROOT / "bazel-bin/benchmarks" / name, *arguments], text=True)


def kernels(run: Run) -> None:
    print(run_program(run, "kernels"))
