"""`odvlab compare`, as a user types it."""

import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image
from sklearn.pipeline import make_pipeline

from odvlab import LRC, Eigenfaces, FaceSet, compare, load_faces
from odvlab.cli import main
from odvlab.evaluation.corruptions import Block, Roll
from odvlab.evaluation.protocols import ByColumn, PerPerson
from odvlab.evaluation.summary import worst_mistakes
from odvlab.methods.preprocessing import BlankFace


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    """Four people with three pictures on each of two days."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("photos").mkdir()
    for i, image in enumerate(np.random.default_rng(0).integers(0, 256, (24, 10, 10), dtype=np.uint8)):
        Image.fromarray(image).save(f"photos/=p{i // 6}_{i % 2 + 1}_{i}.png")


QUICK = "--methods LRC --no-control --repeats 1"
PATTERN = "{person}_{day}_*"


def run(options, paths="photos"):
    main(["compare", *paths.split(), "--pattern", PATTERN, *shlex.split(options)])


def start(options):
    """The command in a process of its own."""
    command = [sys.executable, "-m", "odvlab", "compare", "photos", "--pattern", PATTERN]
    return subprocess.Popen(
        [*command, *shlex.split(options)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_from_a_folder_to_the_same_table_as_the_library(capsys):
    Path("own_method.py").write_text("from sklearn.neighbors import KNeighborsClassifier as Mine\n")
    methods = "lrc 'UnitLength + own_method:Mine(n_neighbors=1)' 'ODV(n_vectors=999)'"
    run(f"--methods {methods} --against lrc --protocol by-column --column day --gallery 1")
    printed, folder = capsys.readouterr().out, Path("results/compare/photos-by-column")
    assert (
        printed.index("Audit of photos") < printed.index("Rank-1 vs lrc") < printed.index("Failed on 1 of 1")
    )
    summary = pd.read_csv(folder / "summary.csv", index_col="method")
    assert summary["splits"].tolist() == [1, 1, 0, 1]
    assert summary.index[-1] == "Control: face blanked"
    same = [LRC(), make_pipeline(BlankFace(), Eigenfaces())]
    expected = compare(load_faces("photos", pattern="{person}_{day}_*"), same, ByColumn("day", 1))
    assert summary["eer"].iloc[[0, -1]].tolist() == pytest.approx(expected["eer"].tolist())
    worst = pd.read_csv(folder / "mistakes.csv").groupby("method")["margin"].max()
    assert worst[summary.index[-1]] == pytest.approx(
        worst_mistakes(expected, "BlankFace + Eigenfaces")["margin"][0]
    )
    assert {"faces.pdf", "mistakes.pdf", "summary.tex", "run.txt"} <= {path.name for path in folder.iterdir()}
    assert not list(Path("results").rglob("*checkpoint*"))
    assert pd.read_csv(folder / "images.csv")["person"][0] == "'=p0"


def test_a_blank_stops_the_run_until_it_is_cleaned_away(capsys):
    Image.new("L", (10, 10)).save("photos/=p0_1_blank.png")
    with pytest.raises(SystemExit, match="add --clean"):
        run("")
    assert "Blank: 1 image (=p0_1_blank.png)" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="No method could run"):
        run("--clean --repeats 1 --methods 'ODV(n_vectors=999)'")
    assert "on 24 images" in capsys.readouterr().out


def test_chance_counts_the_enrolled(capsys):
    run("--protocol open-set --repeats 1 --methods 'sklearn.svm:SVC(C=1e+3)'")
    assert "Guessing scores 33.3%" in capsys.readouterr().out


def test_features_have_no_contact_sheet():
    FaceSet(np.random.default_rng(0).normal(size=(8, 5)), list("aabbccdd"), {"image": range(8)}).save(
        "features.npz"
    )
    main(["compare", "features.npz", "--audit-only", "--output", "out"])
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["audit.csv", "images.csv"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--methods ODVV", "No method 'ODVV'.*Eigenfaces"),
        ("--methods 'ODV(vectors=3)'", "Cannot make the method.*vectors"),
        ("--methods 'ODV(3'", "Cannot make the method"),
        ("--methods no_such_module:Mine", "No module named"),
        ("--against PCA", "must be one of the methods"),
        ("--protocol halves --n 3", "takes no --n"),
        ("--n 2 6", "at least 7 images"),
        ("--sizes 0", "whole numbers from 1"),
        ("--block 20", "between 0 and 0.9"),
        ("--protocol per-person", "needs --n"),
        ("--protocol per-person --n 6", "at least 7 images"),
        ("--protocol leave-one-out", r"its columns are \['day'\]"),
    ],
)
def test_mistakes_are_named_before_anything_is_fitted_or_written(options, cause):
    with pytest.raises(SystemExit, match=cause):
        run(options)
    assert not Path("results").exists()


def test_a_study_of_sets_with_one_name_equals_the_librarys(capsys):
    shutil.copytree("photos", "b/photos", ignore=shutil.ignore_patterns("=p3*"))
    options = "--methods Eigenfaces --no-control --repeats 1 --seed 3 --output out"
    run(f"{options} --n 2 3 --sizes 2 own --block 0.2 --roll 10 20", "photos b/photos")
    sets = {path: load_faces(path, pattern=PATTERN) for path in ("photos", "b/photos")}
    sweeps = {"sizes": [2, None], "corruptions": [Block(0.2, seed=3), Roll([10, 20], seed=3)]}
    expected = compare(sets, Eigenfaces(), [PerPerson(n, repeats=1, seed=3) for n in (2, 3)], **sweeps)
    columns = ["dataset", "n", "corruption", "level", "rank1"]
    pd.testing.assert_frame_equal(
        pd.read_csv("out/splits.csv")[columns], expected[columns], check_dtype=False
    )
    assert pd.read_csv("out/images.csv")["dataset"].value_counts().to_dict() == {"photos": 24, "b/photos": 18}
    assert "roll" in capsys.readouterr().out


def test_different_runs_get_different_default_folders_and_a_repeat_gets_its_own():
    shutil.copytree("photos", "b/photos")
    run(f"{QUICK} --n 2")
    first = contents("results/compare/photos-per-person")
    run(f"{QUICK} --n 2", "b/photos")
    run(f"{QUICK} --n 3")
    run(f"{QUICK} --n 3 --jobs 1")
    assert contents("results/compare/photos-per-person") == first
    assert sorted(
        pd.read_csv(path / "summary.csv")["n"][0] for path in Path("results/compare").iterdir()
    ) == [2, 2, 3]


def test_one_explicit_folder_holds_one_run_and_all_of_the_users_files():
    Path("out/.checkpoints").mkdir(parents=True)
    mine = {Path("out/.checkpoints/model.checkpoint"): b"mine", Path("out/notes.md"): b"mine"}
    for path, content in mine.items():
        path.write_bytes(content)
    run(f"{QUICK} --n 2 3 --output out")
    assert Path("out/gallery_sizes.pdf").exists()
    run(f"{QUICK} --output out")
    assert not Path("out/gallery_sizes.pdf").exists()
    run("--audit-only --output out")
    with pytest.raises(SystemExit, match="results of other faces"):
        run("--audit-only --size 8 8 --output out")
    assert Path("out/summary.csv").exists()
    assert mine.items() <= contents("out").items()


def test_a_users_file_stops_the_run_before_any_fit(capsys):
    Path("out").mkdir()
    Path("out/summary.md").write_text("mine")
    with pytest.raises(SystemExit, match=r"Will not replace summary\.md"):
        run("--output out")
    assert contents("out") == {Path("out/summary.md"): b"mine"}
    assert "Rank-1" not in capsys.readouterr().out


@pytest.mark.parametrize("source", ["photos", "photos/images.csv", "list.csv"])
@pytest.mark.parametrize("output", ["photos", "photos/results", "link/results"])
def test_nothing_is_written_among_the_pictures(source, output):
    Path("link").symlink_to("photos")
    names = sorted(path.name for path in Path("photos").iterdir())
    for manifest, start in (("photos/images.csv", ""), ("list.csv", "photos/")):
        Path(manifest).write_text("path,person\n" + "".join(f"{start}{name},{name[1:3]}\n" for name in names))
    before = contents("photos")
    with pytest.raises(SystemExit, match="part of the input"):
        main(["compare", source, "--output", output])
    assert contents("photos") == before
    if source == "list.csv":
        main(["compare", source, "--audit-only"])
        assert Path("results/compare/list-audit/images.csv").exists()


def test_from_inside_the_faces_the_results_go_beside_them(monkeypatch, capsys):
    monkeypatch.chdir("photos")
    before = contents(".")
    run(QUICK, ".")
    assert contents(".") == before
    assert Path(capsys.readouterr().out.split()[-1], "summary.csv").exists()


@pytest.mark.parametrize(("output", "folders"), [("", 2), ("--output results/compare/out", 1)])
def test_runs_at_once_all_finish_and_do_not_mix(output, folders):
    runs = [start(f"{QUICK} --n {n} {output}") for n in (2, 2, 3)]
    assert [(each.communicate()[1], each.returncode) for each in runs] == [(b"", 0)] * 3
    sizes = set()
    for folder in Path("results/compare").iterdir():
        (n,) = {pd.read_csv(folder / name)["n"][0] for name in ("splits.csv", "summary.csv")}
        assert f"n={n}" in (folder / "run.txt").read_text(encoding="utf-8")
        sizes.add(n)
    assert len(sizes) == folders


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGTERM")
def test_a_terminated_run_leaves_no_process_and_keeps_its_checkpoints():
    Path("slow.py").write_text(
        "import os, time, odvlab\n"
        "class Slow(odvlab.LRC):\n"
        "    def fit(self, X, y):\n"
        "        open(f'worker-{os.getpid()}', 'w').close()\n"
        "        time.sleep(300)\n"
    )
    command = start("--methods LRC slow:Slow --no-control --jobs 2")
    try:
        wait_until(lambda: len(list(Path().glob("worker-*"))) == 2 and list(Path().rglob("*.checkpoint")))
        children = psutil.Process(command.pid).children(recursive=True)
    finally:
        command.terminate()
    assert b"Traceback" not in command.communicate(timeout=60)[1]
    assert command.returncode == 143
    assert len(children) >= 2
    wait_until(lambda: all(map(has_ended, children)))
    assert list(Path("results").rglob("*.checkpoint"))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
