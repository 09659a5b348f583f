import io
import os
import shutil
import subprocess
import sys
import time
import types
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info
from tqdm import tqdm

import odvlab
from odvlab.evaluation import checkpoints, running
from odvlab.evaluation.corruptions import Noise
from odvlab.evaluation.protocols import Halves, OpenSet
from odvlab.evaluation.running import run_tasks


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("CHECKPOINTS", "SCHEDULER", "JOBS", "PROGRESS"):
        monkeypatch.delenv(f"ODVLAB_{name}", raising=False)


@pytest.fixture(scope="module")
def faces():
    return odvlab.load_faces("orl").select(np.arange(60)).resized(14, 12)


def rates(table):
    return table.drop(columns=["fit_seconds", "predict_seconds"])


def test_a_run_resumes_with_the_same_table_and_repeats_only_damaged_trials(faces, tmp_path, monkeypatch):
    def compare(repeats):
        protocol, sweep = OpenSet(3, repeats=repeats), {"sizes": [2, None], "corruptions": Noise(0.1)}
        return odvlab.compare(faces, [odvlab.ODV(), RidgeClassifier()], protocol, **sweep)

    monkeypatch.setenv("ODVLAB_CHECKPOINTS", str(tmp_path / "kept"))
    monkeypatch.setenv("ODVLAB_PROGRESS", str(tmp_path / "progress"))
    first = compare(2)
    assert (tmp_path / "progress").read_text() == "compare 4/4\n"
    pd.testing.assert_frame_equal(compare(2), first)  # Equal times show that nothing ran again.
    pd.testing.assert_frame_equal(odvlab.summarize(compare(2)), odvlab.summarize(first))
    for damaged in list((tmp_path / "kept").iterdir())[:1]:
        damaged.write_bytes(damaged.read_bytes()[:-30])
    longer = compare(3)
    assert (tmp_path / "progress").read_text() == "compare 3/3\n"
    pd.testing.assert_frame_equal(rates(longer.query("split < 2").reset_index(drop=True)), rates(first))


def test_pixels_or_people_that_were_overwritten_are_not_resumed(faces, tmp_path):
    def rank1():
        return odvlab.compare(faces, odvlab.LRC(), Halves(repeats=2), checkpoints=tmp_path)["rank1"].mean()

    faces, random = faces.select(np.arange(60)), np.random.default_rng(0)
    assert rank1() > 0.9
    people = faces.people.copy()
    random.shuffle(faces.people)
    assert rank1() < 0.5
    faces.people[:] = people
    faces.images[:] = random.random(faces.images.shape)
    assert rank1() < 0.5


def test_nothing_is_reused_after_a_change_of_parameters_features_or_odvlab(faces, tmp_path):
    package = shutil.copytree(Path(odvlab.__file__).parent, tmp_path / "odvlab")
    script = """if True:
        import sys, numpy, odvlab, sklearn.linear_model as linear
        from odvlab.evaluation.protocols import Halves
        faces = odvlab.FaceSet(numpy.random.default_rng(0).random((12, 9)), numpy.arange(12) % 3)
        methods = [linear.RidgeClassifier(1), linear.RidgeClassifier(2), faces.images, faces.images**2]
        for seed in (0, 1):
            odvlab.compare(faces, methods, Halves(repeats=1, seed=seed), checkpoints="kept")
    """

    def kept():
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
        return len(list((tmp_path / "kept").iterdir()))

    assert kept() == kept() == 8
    with (package / "linalg.py").open("a") as source:
        source.write("# Changed.")
    assert kept() == 16


def test_users_code_and_failures_are_never_kept(faces, tmp_path):
    class Local(RidgeClassifier):
        pass

    methods = [Local(), Mine(), FunctionTransformer(lambda X: X), make_pipeline(FunctionTransformer(rates))]
    table = odvlab.compare(faces, [*methods, odvlab.Eigenfaces(999)], Halves(repeats=1), checkpoints=tmp_path)
    assert (table["error"] == "").tolist() == [True, True, True, False, False]
    assert not list(tmp_path.iterdir())


class Mine(RidgeClassifier):
    pass


def test_workers_end_with_a_parent_that_is_killed(tmp_path):
    script = """if True:
        import os, pathlib, time, odvlab
        from odvlab.evaluation.running import run_tasks
        def wait(faces):
            pathlib.Path(str(os.getpid())).touch()
            time.sleep(300)
        run_tasks(wait, odvlab.FaceSet([[1.0], [2.0]], [0, 1]), [(), ()], n_jobs=2)
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        while len(started := list(tmp_path.iterdir())) < 2:
            assert parent.poll() is None
            time.sleep(0.1)
        workers = [psutil.Process(int(path.name)) for path in started]
        parent.kill()
    _, alive = psutil.wait_procs(workers, timeout=5)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_a_kernel_shows_a_bar_only_in_a_live_session(faces, monkeypatch):
    hidden = []
    monkeypatch.setattr(
        running, "tqdm", lambda **options: hidden.append(options["disable"]) or tqdm(disable=True)
    )
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    run_tasks(len, faces, [()])
    monkeypatch.setenv("JPY_SESSION_NAME", "open.ipynb")
    run_tasks(len, faces, [()])
    assert hidden == [True, False]  # tqdm's notebook bar takes None for False.


def test_processes_start_only_for_a_long_job_and_share_the_cores(faces, monkeypatch):
    def where(faces, number):
        return number, os.getpid(), max(pool["num_threads"] for pool in threadpool_info())

    def elsewhere():
        numbers, processes, threads = zip(*run_tasks(where, faces, [(n,) for n in range(4)]), strict=True)
        assert numbers == (0, 1, 2, 3)
        return [count for process, count in zip(processes, threads, strict=True) if process != os.getpid()]

    monkeypatch.setattr(running.joblib, "cpu_count", lambda: 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert elsewhere() == []
    slow_clock = iter(range(0, 1000, 60))
    monkeypatch.setattr(running, "time", types.SimpleNamespace(perf_counter=lambda: next(slow_clock)))
    assert elsewhere() == [1, 1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert elsewhere() == []
    monkeypatch.setenv("ODVLAB_JOBS", "2")
    assert elsewhere() == [1, 1, 1]


def test_a_cluster_gives_the_serial_results_although_a_worker_dies(faces, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    died = tmp_path / "died"

    class Dying(RidgeClassifier):
        def fit(self, X, y):
            if not died.exists():
                died.touch()
                os._exit(1)
            return super().fit(X, y)

    methods, protocol = {"ODV": odvlab.ODV(3), "ridge": Dying()}, Halves(repeats=4)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        address = cluster.scheduler_address
        remote = odvlab.compare(faces, methods, protocol, scheduler=address)
        assert died.exists()
        cluster.wait_for_workers(2)  # The dead one is replaced.
        monkeypatch.setenv("ODVLAB_SCHEDULER", address)
        assert os.getpid() not in run_tasks(lambda faces: os.getpid(), faces, [()] * 4)
        monkeypatch.setattr(checkpoints, "CODE_AT_IMPORT", "another version")
        with pytest.raises(RuntimeError, match="other odvlab code"):
            run_tasks(len, faces, [()])
    monkeypatch.delenv("ODVLAB_SCHEDULER")
    assert not remote["error"].any()
    pd.testing.assert_frame_equal(rates(remote), rates(odvlab.compare(faces, methods, protocol)))
