"""One contract for every method."""

import inspect
import subprocess
import sys
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

import odvlab
from odvlab import machine
from odvlab.methods import base

METHODS = [
    "ODV", "WarpedODV", "APCA", "MergedAPCA", "Eigenfaces", "Fisherfaces", "Laplacianfaces",
    "KernelEigenfaces", "KernelFisherfaces", "MLDA", "PRM", "LRC", "CRC", "MatchedPatches",
]  # fmt: skip
QUICKER = {"MatchedPatches": {"turns": (), "zooms": (), "n_components": 32, "max_patches": 20}}

ORL = odvlab.load_faces("orl").resized(28, 23)
NUMBER = np.unique(ORL.people, return_inverse=True)[1]
NAMES = np.char.add("é 0", NUMBER.astype(str))
EARLY = np.arange(len(ORL)) % 10 < 4
TRAINED, NEW, STRANGER = NUMBER < 15, (NUMBER >= 15) & (NUMBER < 20), NUMBER >= 20
PROBES = ORL.images[TRAINED & ~EARLY]


def part(mask):
    return ORL.images[mask], NAMES[mask]


@cache
def fitted(name):
    return getattr(odvlab, name)(**QUICKER.get(name, {})).fit(*part(TRAINED & EARLY))


@pytest.fixture(params=METHODS)
def model(request):
    return deepcopy(fitted(request.param))


def test_the_list_holds_every_public_method():
    public = {name: getattr(odvlab, name) for name in odvlab.__all__}
    found = {
        name for name, item in public.items() if isinstance(item, type) and issubclass(item, base.Recognizer)
    }
    assert found == set(METHODS)


def test_defaults_recognise_faces(model):
    scores = model.match_scores(PROBES)
    assert scores.shape == (len(PROBES), 15)
    assert_array_equal(model.predict(PROBES), model.classes_[scores.argmax(axis=1)])
    assert model.score(*part(TRAINED & ~EARLY)) > 0.75


def test_the_decision_function_follows_scikit_learn(model):
    assert get_tags(model).input_tags.three_d_array
    assert_array_equal(model.decision_function(PROBES), model.match_scores(PROBES))
    model.set_gallery(*part((NUMBER < 2) & EARLY))
    assert_array_equal(
        model.classes_[(model.decision_function(PROBES) > 0).astype(int)], model.predict(PROBES)
    )


def test_each_public_method_has_short_help_of_its_own(model):
    for name, method in inspect.getmembers(type(model), inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("odvlab"):
            assert len(str(inspect.signature(method))) < 160, name
            assert "Returns\n" in method.__doc__, name


def test_flattened_pictures_keep_their_checks():
    images, people = part(TRAINED & EARLY)
    rows = images.reshape(len(images), -1)
    model = odvlab.Eigenfaces(unit_length=False).fit(rows, people)
    for probes, message in [(0 * rows, "Blank"), (255 * rows, "pixel scale")]:
        with pytest.raises(ValueError, match=message):
            model.predict(probes)


def test_a_refit_gives_the_same_scores_and_leaves_the_input_alone(model):
    images, people = part(TRAINED & EARLY)
    images.flags.writeable = False
    assert_array_equal(clone(model).fit(images, people).match_scores(PROBES), model.match_scores(PROBES))


def test_the_model_keeps_no_view_of_the_callers_images(model):
    images, people = part(TRAINED & EARLY)
    images = images.astype(float)
    expected = model.fit(images, people).match_scores(PROBES)
    images[:] = images[::-1]
    assert_array_equal(model.match_scores(PROBES), expected)


def test_a_probes_scores_do_not_depend_on_its_batch(model, monkeypatch):
    together = model.match_scores(PROBES[:7])
    assert_allclose(model.match_scores(PROBES[3]), together[3:4], rtol=1e-4, atol=1e-4)
    monkeypatch.setattr(base, "_PROBES_PER_BATCH", 3)
    assert_allclose(model.match_scores(PROBES[:7]), together, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("enrolled", [1, 2, 5])
def test_scores_tell_a_few_enrolled_people_from_strangers(model, enrolled):
    chosen = NEW & (15 + enrolled > NUMBER)
    model.set_gallery(*part(chosen & EARLY))
    probes, people = part(chosen & ~EARLY)
    genuine = model.match_scores(probes)[people[:, None] == model.classes_]
    impostors = model.match_scores(ORL.images[STRANGER][::3]).ravel()
    assert len(model.classes_) == enrolled
    assert (genuine[:, None] > impostors).mean() > 0.8


def test_strangers_enrol_from_one_image_each(model):
    model.set_gallery(*part(NEW & (np.arange(len(ORL)) % 10 == 0)))
    assert model.score(*part(NEW & ~EARLY)) > 0.5


def test_enroll_then_remove_restores_the_scores(model):
    before = model.match_scores(PROBES)
    images, people = part(NEW & EARLY)
    assert_array_equal(model.enroll(images, people).predict(images), people)
    model.enroll(PROBES[0], model.classes_[0]).remove(np.unique(people)).remove(model.classes_[0], images=[4])
    assert_allclose(model.match_scores(PROBES), before, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda probes: probes.transpose(0, 2, 1), "transposed"),
        (lambda probes: probes[:, 1:], r"28, 23.*27, 23"),
        (lambda probes: np.where(np.arange(3)[:, None, None] == 1, np.nan, probes), r"NaN.*\[1\]"),
        (lambda probes: np.where(np.arange(3)[:, None, None] == 2, 0.5, probes), r"Blank.*\[2\]"),
    ],
)
def test_bad_probes_are_refused(model, spoil, message):
    with pytest.raises(ValueError, match=message):
        model.predict(spoil(PROBES[:3]))


@pytest.mark.parametrize(("gallery_scale", "probe_scale"), [(1, 255), (255, 1)])
def test_another_pixel_scale_gives_the_same_names_or_an_error(model, gallery_scale, probe_scale):
    images, people = part(TRAINED & EARLY)
    if "unit_length" in model.get_params():
        model.set_params(unit_length=gallery_scale == 1)
    expected = model.fit(images * gallery_scale, people).predict(PROBES * gallery_scale)
    try:
        assert_array_equal(model.predict(PROBES * probe_scale), expected)
    except ValueError as error:
        assert "pixel scale" in str(error)


def test_a_failed_change_leaves_the_model_as_it_was(model, monkeypatch):
    before = model.calibrate(ORL.images[STRANGER], 0.1).match_scores(PROBES)
    thresholds = model.thresholds_
    monkeypatch.setattr(type(model), "_index", lambda self: 1 / 0)
    for change in (model.fit, model.enroll, model.set_gallery, lambda *_: model.remove(model.classes_[0])):
        with pytest.raises(ZeroDivisionError):
            change(*part(NEW | STRANGER))
    assert_array_equal(model.match_scores(PROBES), before)
    assert model.thresholds_ == thresholds


def test_an_unfitted_model_says_so(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(PROBES)


def test_a_job_too_large_is_refused_up_front_with_its_estimate(model):
    huge = np.broadcast_to(np.float32(0), (400_000, 1000, 1000))
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB"):
        model.fit(huge, np.arange(400_000) // 4)


def test_a_saved_model_is_whole_and_can_still_change(model, tmp_path):
    odvlab.save_model(model.calibrate(ORL.images[STRANGER], 0.05), tmp_path / "model")
    loaded = odvlab.load_model(tmp_path / "model")
    assert (loaded.get_params(), loaded.thresholds_) == (model.get_params(), model.thresholds_)
    assert_array_equal(loaded.identify(ORL.images[::5]), model.identify(ORL.images[::5]))
    assert_array_equal(*(each.enroll(*part(NEW)).match_scores(PROBES) for each in (loaded, model)))


def test_a_new_process_gives_identical_scores(tmp_path):
    np.save(tmp_path / "probes.npy", PROBES)
    for name in METHODS:
        odvlab.save_model(fitted(name), tmp_path / name)
    program = (
        "import sys, numpy, odvlab\n"
        "for name in sys.argv[1:]:\n"
        "    numpy.save(name, odvlab.load_model(name).match_scores(numpy.load('probes.npy')))"
    )
    subprocess.run([sys.executable, "-c", program, *METHODS], cwd=tmp_path, check=True)
    for name in METHODS:
        assert_array_equal(np.load(tmp_path / f"{name}.npy"), fitted(name).match_scores(PROBES), err_msg=name)


def test_threads_change_no_score(model, monkeypatch):
    monkeypatch.setattr(machine, "_ROWS_WORTH_A_THREAD", 10)
    with threadpool_limits(1):
        alone = model.match_scores(PROBES)
    with threadpool_limits(2):
        assert_allclose(clone(model).fit(*part(TRAINED & EARLY)).match_scores(PROBES), alone, atol=1e-3)
