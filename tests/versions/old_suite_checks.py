"""The first release's tests of the Python API, of the daemon, and of its example programs.

Those that need Ray or a virtual machine are in old_suite_scenarios.py. Its tests of packaging and
of the deployment files are left out, since they test those files and not the API.
"""

import pytest
from old_suite import check_old_tests

PARTS = {
    "client": ["tests/client", "--ignore=tests/client/test_ray.py"],
    "server": ["tests/server"],
    "rdma": ["tests/rdma", "-k", "not test_gathers_on_soft_roce"],
    "examples": ["tests/examples", "-k", "not ray"],
}


@pytest.mark.parametrize("part", PARTS)
def test_only_the_expected_old_tests_fail(tmp_path, part):
    check_old_tests(tmp_path, *PARTS[part])
