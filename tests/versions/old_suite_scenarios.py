"""The first release's long tests: `./dev exec python -m pytest` with this file runs them."""

from old_suite import check_old_tests


def test_on_ray(tmp_path):
    check_old_tests(tmp_path, "tests/client/test_ray.py", "tests/examples", "-k", "ray")


def test_the_examples_of_its_manual(tmp_path):
    check_old_tests(tmp_path, "tests/docs/test_manual.py::test_the_examples_run")


def test_on_soft_roce(tmp_path):
    check_old_tests(tmp_path, "tests/rdma/test_rdma.py::test_gathers_on_soft_roce")
