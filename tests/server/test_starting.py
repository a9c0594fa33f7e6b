"""What `ag.Daemon` and the log say when a daemon starts, or does not."""

import pytest
from support import ring

import aethergraph as ag


def test_the_error_and_the_log_both_have_the_reason(serve, tmp_path, capfd):
    ring(3).save(in_use := tmp_path / "graph")
    serve(in_use)
    (damaged := tmp_path / "two\nlines.bin").write_bytes(b"nonsense")
    for arguments, reason in {
        (in_use,): "without --read-only",
        (damaged,): "two\nlines.bin",
        (in_use, "--threads=0"): "--threads",
        (in_use, "--mistyped"): "--mistyped",
        (in_use, "--log-format=json", "--token-file", str(tmp_path / "none")): "--token-file",
    }.items():
        with pytest.raises(ag.UnavailableError, match=rf"exited with status \d+: .*{reason}"):
            ag.Daemon(*arguments)
        assert reason in capfd.readouterr().err


def test_only_a_new_graph_is_logged_as_new(serve, tmp_path, capfd):
    serve(path := tmp_path / "mistyped").stop()
    assert f'made a new, empty graph in "{path}"' in capfd.readouterr().err
    serve(path).stop()
    assert "new, empty graph" not in capfd.readouterr().err
