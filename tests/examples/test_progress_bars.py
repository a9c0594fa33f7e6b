"""Progress bars are drawn on a terminal, and stay out of logs. test_import.py checks `convert`."""

import contextlib
import os
import pty
import termios

import pytest
import torch
from support import ROOT, ring

from aethergraph.pytorch import infer


@pytest.fixture
def graph():
    mask = torch.ones(8, dtype=torch.bool)
    return ring(8, x=torch.ones(8, 2), y=torch.arange(8) % 2, train_mask=mask, test_mask=mask)


@pytest.fixture(params=["demo", "infer"])
def job(request, graph, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import graphsage

    if request.param == "demo":
        return lambda: graphsage.train(graph, epochs=1)
    return lambda: infer(graph, [torch.relu], out=None)


def shown_on_a_terminal(job):
    """What a job writes to standard error, if that is a terminal. It must be under 4 KiB."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with os.fdopen(ours) as screen, os.fdopen(theirs, "w") as terminal:
        with contextlib.redirect_stderr(terminal):
            job()
        print("END", file=terminal, flush=True)
        return "".join(iter(screen.readline, "END\n"))


def test_a_log_gets_no_bar(job, capsys):
    job()
    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_bar(job):
    assert "100%|" in shown_on_a_terminal(job)


def test_infers_bar_names_the_layer(graph):
    assert "layer 1 of 1: 100%" in shown_on_a_terminal(lambda: infer(graph, [torch.relu], out=None))


def test_infer_can_leave_its_bar_off_a_terminal(graph):
    assert shown_on_a_terminal(lambda: infer(graph, [torch.relu], out=None, progress=False)) == ""
