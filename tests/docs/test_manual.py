"""The manual's examples run, and its links lead somewhere."""

import ast
import codeop
import re
import sys
import tempfile
from pathlib import Path

import pytest
from support import ROOT
from support.loopback import run_on_loopback
from support.manual import (
    EXAMPLES,
    NO_PROGRAM,
    NOT_RUN,
    PAGES,
    PYTHON,
    SECTIONS,
    SHELL,
    TUTORIALS,
    sections_of,
)
from support.programs import output

from benchmarks import chart

# Any new example is run, perhaps as root, so the root file system is read-only for it.
READ_ONLY = 'mount --rbind "$0" "$0" && mount -o remount,bind,ro / && exec "$@"'


@pytest.mark.slow
def test_the_examples_run(tmp_path):
    run_on_loopback(
        *("unshare", "--mount", "sh", "-c", READ_ONLY, tempfile.gettempdir()),
        *(sys.executable, "-m", "pytest", Path(__file__).with_name("manual_scenarios.py")),
        *(f"--basetemp={tmp_path / 'inner'}", "-p", "no:cacheprovider", "--tb=short"),
    )


@pytest.mark.parametrize("example", [e for e in EXAMPLES if not e.runs], ids=str)
def test_an_example_that_is_not_run_parses(example):
    if example.language in PYTHON:
        ast.parse(example.code)
    elif example.language in SHELL:
        output("bash", "-n", input=example.code)
    else:
        assert example.language in NO_PROGRAM


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_can_be_pasted_into_the_interpreter(page):
    """There a blank line ends a block, and nothing else does."""
    for example in EXAMPLES:
        if example.page == page and example.language in PYTHON:
            pending = ""
            for line in example.code.split("\n"):
                if codeop.compile_command(pending := f"{pending}\n{line}".lstrip("\n")):
                    pending = ""
            assert not pending, example


def test_a_part_of_an_example_is_quoted_exactly():
    for example in EXAMPLES:
        heading, _, code = example.code.partition("\n")
        if heading.startswith("# From "):
            source = (ROOT / heading.removeprefix("# From ")).read_text()
            assert " ".join(code.split()) in " ".join(source.split()), example


def test_no_example_is_overlooked():
    fences = sum(len(re.findall("```|~~~", page.read_text())) for page in PAGES)
    assert fences == 2 * len(EXAMPLES)


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_a_reason_not_to_run_is_still_needed(pattern):
    assert any(re.search(pattern, example.code, re.MULTILINE) for example in EXAMPLES)


def test_links_and_anchors_resolve():
    def resolves(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in [s.anchor for s in sections_of(target)])

    links = [(s, link) for s in SECTIONS for link in s.links if "://" not in link]
    assert [f"{s}: {link}" for s, link in links if not resolves(s.page, link)] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {readme.parent / link for s in sections_of(readme) for link in s.links}


def test_the_chart_shows_the_figures_of_its_page():
    drawn = re.findall(r">([^<>]+)</text>", (ROOT / "docs/speed.svg").read_text())
    works, ratios, *_ = zip(*chart.rows(), strict=True)
    assert [text for text in drawn if text in works] == [*works]
    assert [text[:-1] for text in drawn if re.fullmatch(r"[\d.]+x", text)] == [*ratios]
