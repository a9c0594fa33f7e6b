"""The other platforms, and the whole of the tests that sanitizers only sample in `.ci/run`."""

import shutil
from xml.etree import ElementTree

import pytest
from support import ROOT
from support.programs import output

ENGINE_TESTS = "//tests/engine/..."


def bazel(*arguments):
    return output(ROOT / "dev", "bazel", *arguments, timeout=3600)


@pytest.fixture(autouse=True)
def restore_links():
    """Another configuration moves the link bazel-bin, which other checks follow."""
    yield
    bazel("build", "//:stage")


@pytest.fixture
def cross_compiler():
    if not shutil.which("apt-get"):
        pytest.skip("the libraries for Arm come from Debian's mirror, which needs apt-get")


def checksums(*flags):
    """Runs the engine's tests, and returns what each gave to ExpectTheSameOnAllProcessors."""
    bazel("test", *flags, ENGINE_TESTS)
    found = {}
    for report in (ROOT / "bazel-testlogs/tests/engine").rglob("test.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            if (checksum := case.find("properties/property[@name='bytes']")) is not None:
                # The number after a slash counts only the parameters that this run took.
                name = case.get("classname"), case.get("name").partition("/")[0]
                found[*name, case.get("value_param")] = checksum.get("value")
    return found


def test_aarch64_gives_the_same_bytes(cross_compiler):
    here = checksums()
    # qemu-user has no io_uring, so the tests of reading from disk need the POSIX side.
    arm = checksums("--config=aarch64", "--config=posix")
    assert len(arm) > 20
    assert arm == {test: here[test] for test in arm}


def test_the_linux_side_on_aarch64(cross_compiler):
    bazel("test", "--config=aarch64", ENGINE_TESTS)


def test_the_posix_side_on_linux():
    bazel("test", "--config=posix", "//tests/...")


def test_the_product_compiles_for_macos(cross_compiler):
    folders = "client", "cuda", "engine", "proto", "rdma", "server", "telemetry", "xdp"
    bazel("build", "--config=macos", *(f"//{folder}/..." for folder in folders))


@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_every_case_under_a_sanitizer(sanitizer):
    bazel("test", f"--config={sanitizer}", "--test_env=AETHERGRAPH_THINNING=1", "//...")
