"""After `remove`, nothing in a model's file gives the person's pictures back."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import odvlab
from odvlab.methods.projection import Projection

ORL = odvlab.load_faces("orl").resized(28, 23)
NUMBER, SHOT = np.divmod(np.arange(len(ORL)), 10)
TRAINED, NEW = (NUMBER < 8) & (SHOT < 4), np.isin(NUMBER, [8, 9]) & (SHOT < 4)
GONE, PROBES = NUMBER == 3, ORL.images[(NUMBER < 10) & (SHOT == 9)]

NAMES = "ODV APCA MergedAPCA Eigenfaces Fisherfaces Laplacianfaces KernelEigenfaces KernelFisherfaces MLDA PRM LRC"
ON_PIXELS = [*(getattr(odvlab, name)() for name in NAMES.split()), odvlab.CRC(0.1), odvlab.Eigenfaces(10)]
WARPED = odvlab.WarpedODV(levels=(1,), align=False, unshaded=False)


def part(mask):
    return ORL.images[mask], NUMBER[mask]


def gives_back(model, targets, path):
    """Whether the file's arrays reach into what only the removed images hold.

    Whatever is a sum of the other people's images is harmless. So take the part of each removed image that is
    no such sum, and see if any stored row or column of that length overlaps it.
    """
    removed, others = targets
    private = removed - removed @ np.linalg.pinv(others) @ others
    private /= np.linalg.norm(private, axis=1, keepdims=True)
    odvlab.save_model(model, path)
    length = removed.shape[1]
    arrays = [each for array in np.load(path).values() for each in (array, array.T)]
    tables = [each.reshape(-1, length) for each in arrays if each.shape[-1:] == (length,) and each.size]
    return any(np.abs(rows @ private.T).max() > 1e-3 * np.linalg.norm(rows, axis=1).max() for rows in tables)


def as_stored(model, removed):
    """The removed images and the others, in the form in which the model could hold them."""
    groups = [ORL.images[removed], ORL.images[(TRAINED | NEW) & ~removed]]
    if not isinstance(model, odvlab.WarpedODV):
        return [images.reshape(len(images), -1).astype(float) for images in groups]
    own, others = (model.features_.transform(images).astype(float) for images in groups)
    return own, np.vstack([others, *model.features_.parts(others, mirrored=True), np.ones(432)])


@pytest.mark.parametrize("model", [*ON_PIXELS, WARPED], ids=repr)
@pytest.mark.parametrize("case", ["enrolled", "only trained", "one image"])
def test_the_file_holds_nothing_of_a_removed_image(model, case, tmp_path):
    model = clone(model).fit(*part(TRAINED)).enroll(*part(NEW))
    targets = as_stored(model, TRAINED & GONE & ((SHOT == 1) | (case != "one image")))
    assert gives_back(model, targets, tmp_path / "before")
    if case == "only trained":
        model.set_gallery(*part(NEW))
    odvlab.save_model(model, tmp_path / "saved")
    model = odvlab.load_model(tmp_path / "saved").remove(3, images=[1] if case == "one image" else None)
    assert not gives_back(model, targets, tmp_path / "after")


@pytest.mark.parametrize("model", [*ON_PIXELS, WARPED], ids=repr)
def test_removing_a_training_person_equals_never_having_seen_them(model):
    removed = clone(model).fit(*part(TRAINED)).enroll(*part(NEW)).remove(3)
    fresh = clone(model).fit(*part(TRAINED & ~GONE)).enroll(*part(NEW))
    assert_allclose(removed.match_scores(PROBES), fresh.match_scores(PROBES), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [each for each in [*ON_PIXELS, WARPED] if not isinstance(each, odvlab.ODV | odvlab.CRC | odvlab.MLDA)],
    ids=repr,
)
def test_removing_someone_who_was_only_enrolled_leaves_the_others_scores(model):
    model = clone(model).fit(*part(TRAINED)).enroll(*part(NEW))
    before = model.match_scores(PROBES)
    assert_allclose(model.remove(9).match_scores(PROBES), before[:, :9], atol=1e-5)


def test_a_training_image_goes_with_the_name_that_it_was_enrolled_under(tmp_path):
    model = odvlab.KernelEigenfaces().fit(*part(TRAINED))
    model.set_gallery(ORL.images[TRAINED], np.char.add("person ", NUMBER[TRAINED].astype(str)))
    assert not gives_back(model.remove("person 3"), as_stored(model, TRAINED & GONE), tmp_path / "model")


def test_undoing_a_mistaken_enrolment_keeps_the_rightful_owners_images():
    model = odvlab.Fisherfaces().fit(*part(TRAINED))
    before = model.match_scores(PROBES)
    assert_array_equal(model.enroll(ORL.images[:2], 99).remove(99).match_scores(PROBES), before)


def test_conditions_are_kept_for_the_refit(tmp_path):
    condition = np.array(["a", "b", None, "c"] * 100)
    model = odvlab.APCA(5, reference="b").fit(*part(TRAINED), condition=condition[: TRAINED.sum()])
    odvlab.save_model(model, tmp_path / "model")
    fresh = clone(model).fit(*part(TRAINED & ~GONE), condition=condition[: TRAINED.sum() - 4])
    assert_allclose(
        odvlab.load_model(tmp_path / "model").remove(3).match_scores(PROBES), fresh.match_scores(PROBES)
    )


def test_a_size_that_no_longer_exists_is_lowered():
    assert odvlab.Eigenfaces(31).fit(*part(TRAINED)).remove(3).n_components == 27
    assert odvlab.Fisherfaces(7).fit(*part(TRAINED)).remove(3).n_components == 6


@pytest.mark.parametrize(
    ("people", "message"),
    [(range(1, 8), "too few to refit"), (range(8), "every training image"), (77, "Not enrolled")],
)
def test_a_removal_that_cannot_be_done_changes_nothing(people, message):
    model = odvlab.Fisherfaces(7).fit(*part(TRAINED)).enroll(*part(NEW))
    before = model.match_scores(PROBES)
    with pytest.raises(ValueError, match=message):
        model.remove(people)
    assert_array_equal(model.match_scores(PROBES), before)
    assert model.n_components == 7


class Randomfaces(Projection):
    def __init__(self, n_components=100, unit_length=True):
        self.n_components = n_components
        self.unit_length = unit_length

    def _learn(self, rows, people):
        self.mean_ = self._prepare(rows).mean(axis=0)
        self.components_ = np.random.default_rng(0).normal(size=(self.n_components, rows.shape[1]))
        return self._encode(rows)


def test_a_users_own_method_unlearns_too():
    model = Randomfaces().fit(*part(TRAINED)).remove(3)
    assert_allclose(model.mean_, Randomfaces().fit(*part(TRAINED & ~GONE)).mean_)
