"""Runs the first release's own Python tests, unchanged, on this checkout's package and programs."""

import os
import sys
from xml.etree import ElementTree

import pytest
from support import ROOT

from rigs import loopback
from rigs.release import extract_source

# The tests that must fail, and why that breaks no promise. A reason holds for all parameters.
EXPECTED_FAILURES = {
    "tests/client/test_graph.py::test_errors_name_their_cause": (
        "It expects an attribute of text to be refused, and a graph now stores text."
    ),
    "tests/client/test_live.py::test_bad_writes_name_their_cause": (
        "It expects a type whose edges have no ids to refuse an attribute. They now get ids."
    ),
    "tests/client/test_loader.py::test_from_pyg_keeps_every_numeric_attribute_and_names_the_rest": (
        "It expects a warning that a list of text is left out, and from_pyg now keeps that."
    ),
    "tests/server/test_datagrams.py::test_bad_datagrams_are_counted_and_change_nothing": (
        "Its example of an unknown version of datagrams is 2, which now exists."
    ),
    "tests/server/test_observing.py::test_the_manual_lists_every_metric_and_counters_are_named_alike": (  # noqa: E501
        "The old manual lacks the new metrics. names_checks.py finds all the old ones."
    ),
}


def check_old_tests(folder, *arguments):
    """Fails unless just the expected ones fail, of the tests that pytest's `arguments` select."""
    if reason := loopback.unavailable():
        pytest.skip(f"a network of loopback alone: {reason}")
    (source := folder / "source").mkdir()
    extract_source(source)
    report = folder / "report.xml"
    data = os.environ.get("AETHERGRAPH_DATA", ROOT.parent / "shared/data")
    result = loopback.run(
        *("env", f"AETHERGRAPH_DATA={data}", sys.executable, "-m", "pytest", *arguments),
        *("--tb=short", f"--junitxml={report}", "--override-ini=junit_family=xunit1"),
        cwd=source,
        capture_output=True,
        timeout=1800,
    )
    assert result.returncode in (0, 1), result.stdout + result.stderr
    outcomes = {
        (f"{case.get('file')}::{case.get('name').partition('[')[0]}", _has_failed(case))
        for case in ElementTree.parse(report).iter("testcase")
        if case.find("skipped") is None
    }
    assert outcomes, result.stdout
    surprises = sorted(name for name, failed in outcomes if failed != (name in EXPECTED_FAILURES))
    assert not surprises, f"{result.stdout}\nThese did not end as expected: {surprises}"


def _has_failed(case):
    return case.find("failure") is not None or case.find("error") is not None
