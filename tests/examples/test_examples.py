"""The examples run, and learn."""

import re
import sys

import pytest
from support import ROOT, random_graph, ring, run, run_python
from support.loopback import run_on_loopback


def accuracy(script, *arguments):
    return float(
        re.search(r"test accuracy (\S+),", run_python(ROOT / "examples" / script, *arguments))[1]
    )


def test_the_demo_learns_from_the_edges():
    assert accuracy("demo.py", "--epochs=1") > 0.8  # Its features alone give about 0.5.


def test_the_demo_says_what_a_users_graph_lacks(tmp_path):
    ring(3).save(tmp_path)
    assert (
        "no node attribute x or y"
        in run(sys.executable, ROOT / "examples/demo.py", tmp_path).stderr
    )


@pytest.mark.slow
def test_graphsage_learns_cora_through_the_daemon(public_data):
    assert accuracy("cora.py", public_data / "cora") >= 0.77


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "script"),
    [
        (["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"], "ddp.py"),
        ([], "ray_train.py"),
    ],
    ids=["torchrun", "ray"],
)
def test_two_trainers_learn_from_the_edges(launcher, script):
    output = run_on_loopback(sys.executable, *launcher, ROOT / "examples" / script, "--epochs=1")
    assert float(re.search(r"test accuracy (\S+),", output)[1]) > 0.8


def test_the_cpp_client(serve):
    assert re.fullmatch(
        r"(\d+ nodes, \d+ edges\n){2}", run("sample_batches", serve(random_graph()).address).stdout
    )


@pytest.mark.slow
def test_training_while_messages_are_replayed(public_data):
    assert accuracy("live_messages.py", public_data / "konect-ucsocial/out.opsahl-ucsocial") > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "path", "least"),
    [("codex.py", "codex-s", 0.6), ("ucsocial.py", "konect-ucsocial/out.opsahl-ucsocial", 0.6)],
)
def test_link_prediction_scores_as_from_pygs_loader(public_data, script, path, least):
    output = run_python(ROOT / "examples" / script, public_data / path)
    (ours, *our_range), (theirs, *their_range) = (
        map(float, figures) for figures in re.findall(r"AUC (\S+) \((\S+) to (\S+)\)", output)
    )
    assert ours > least
    assert abs(ours - theirs) <= max(high - low for low, high in (our_range, their_range))


@pytest.mark.slow
def test_movielens_from_import_to_a_recommendation(public_data):
    output = run_on_loopback(
        sys.executable, "-m", "examples.movielens", public_data / "movielens-small", cwd=ROOT
    )
    assert "streamed: 100836 ratings, 610 users, 9724 movies" in output
    assert re.search(r"kept: \d{5} ratings, 609 users", output)
    model, popularity = map(float, re.findall(r"AUC (\S+)", output))
    assert model > popularity > 0.5
    assert len(output.split("for user")[1].splitlines()) == 6
