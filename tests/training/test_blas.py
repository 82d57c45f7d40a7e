"""Training holds BLAS to one thread, and gives the process its threads back."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fistool.training.sample import serial_blas

#: As scikit-learn limits it.
others = partial(threadpool_limits, 1, "blas")


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    def set_to(count):  # from a thread that then ends, and so keeps no hold on the setting
        with ThreadPoolExecutor(1) as thread:
            thread.submit(threadpool_limits, count, "blas").result()

    before = max(counts(), default=1)
    set_to(2)
    if counts() != {2}:
        pytest.skip("this BLAS has no threads that the whole process shares")
    yield
    set_to(before)


@pytest.mark.parametrize("first", [serial_blas, others])
@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_limits_are_lifted(first, leaving):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        threads, limits = (one, two), []
        for thread, make in zip(threads, (first, serial_blas), strict=True):
            limits.append(thread.submit(make).result())
            thread.submit(limits[-1].__enter__).result()
            assert counts() == {1}
        for at in leaving:
            threads[at].submit(limits[at].__exit__, None, None, None).result()
        assert counts() == {2}
