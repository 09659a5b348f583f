import threading
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from odvlab import machine


def blas_threads(_=None):
    """A count for each BLAS that can be controlled. Apple's Accelerate cannot, and OpenCV's own is not ours."""
    libraries = [each for each in threadpool_info() if "opencv" not in each["filepath"]]
    return [library["num_threads"] for library in libraries if library["user_api"] == "blas"]


def test_items_run_in_order_on_one_blas_thread_and_the_limit_is_restored():
    with threadpool_limits(2):
        before = blas_threads()
        seen = machine.map_threads(lambda size: (np.eye(size).trace(), blas_threads()), [3, 1, 2])
        assert seen == [(size, [1] * len(before)) for size in (3, 1, 2)]
        with pytest.raises(ZeroDivisionError):
            machine.map_threads(lambda item: 1 / item, [1, 0])
        assert blas_threads() == before


def test_a_limit_that_belongs_to_one_thread_is_set_in_each_worker(monkeypatch):
    own = threading.local()
    blas = SimpleNamespace(
        lib_controllers=[SimpleNamespace(num_threads=3)],
        limit=lambda limits: nullcontext(setattr(own, "limit", limits)),
    )
    monkeypatch.setattr(ThreadpoolController, "select", lambda self, **_: blas)
    assert machine.map_threads(lambda _: getattr(own, "limit", 3), range(6)) == [1] * 6


def test_loops_still_run_in_parallel_where_blas_cannot_be_controlled(monkeypatch):
    select = ThreadpoolController.select
    monkeypatch.setattr(ThreadpoolController, "select", lambda self, **_: select(self, user_api="none"))
    monkeypatch.setattr(machine, "cpu_count", lambda: 2)
    both = threading.Barrier(2, timeout=30)
    with threadpool_limits(2):
        assert sorted(machine.map_threads(lambda _: both.wait(), range(2))) == [0, 1]


def test_a_job_that_does_not_fit_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))
    machine.require_memory(9e7, "The job")
    with pytest.raises(MemoryError, match=r"The job needs about 0\.3 GB, but 0\.1 GB"):
        machine.require_memory(3e8, "The job")


def test_a_few_probes_or_one_blas_thread_start_no_threads():
    def workers(probes):
        return set(machine.map_threads(lambda _: threading.get_ident(), range(6), probes))

    with threadpool_limits(2):
        assert workers(1) == {threading.get_ident()} and threading.get_ident() not in workers(100)
    with threadpool_limits(1):
        assert workers(100) == {threading.get_ident()}


@pytest.mark.parametrize(("count", "shares"), [(511, {511}), (513, {256, 257})])
def test_many_rows_are_shared_out_and_come_back_in_order(count, shares):
    with threadpool_limits(2):
        found = machine.map_rows(lambda rows: np.c_[rows, np.full(len(rows), len(rows))], np.arange(count))
    assert found[:, 0].tolist() == list(range(count)) and set(found[:, 1]) == shares
