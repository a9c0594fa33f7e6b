"""The measurements behind the engine's choices: instruction sets, and the table for local ids."""

from .harness import Run, run_program


def kernels(run: Run) -> None:
    print(run_program(run, "kernels"))
