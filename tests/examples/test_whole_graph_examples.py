"""The examples of inference, embeddings, walks and event streams score as their references do."""

import re

import pytest
from support import ROOT, run_python

pytestmark = pytest.mark.slow


def accuracies(output):
    return map(float, re.findall(r"test accuracy (\S+)", output))


def test_inference_on_cora(public_data):
    output = run_python(ROOT / "examples/cora_inference.py", public_data / "cora")
    ours, theirs = accuracies(output)
    assert ours == theirs > 0.75
    assert float(output.split()[-1]) < 1e-4


def test_embeddings_on_pubmed(public_data):
    output = run_python(ROOT / "examples/pubmed_embeddings.py", public_data / "pubmed")
    ours, theirs = accuracies(output)
    assert ours > 0.75
    assert abs(ours - theirs) < 0.02


def test_node2vec_on_cora(public_data):
    ours, theirs = accuracies(run_python(ROOT / "examples/cora_node2vec.py", public_data / "cora"))
    assert ours > 0.7
    assert abs(ours - theirs) < 0.03


def test_tgat_on_messages(public_data):
    path = public_data / "konect-ucsocial/out.opsahl-ucsocial"
    output = run_python(ROOT / "examples/ucsocial_tgat.py", path, "--events=15000")
    ours, theirs = accuracies(output)
    assert ours > 0.85
    assert abs(ours - theirs) < 0.01  # The neighbors are the same, but are summed in another order.
