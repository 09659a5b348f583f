"""Pipelines enrol and decide with their preprocessing applied."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline

import odvlab
from odvlab.methods.pipeline import FacePipeline

ORL = odvlab.load_faces("orl").resized(28, 23)
NUMBER, SHOT = np.divmod(np.arange(len(ORL)), 10)
TRAINED, NEW = (NUMBER < 8) & (SHOT < 4), (NUMBER == 8) & (SHOT < 4)
PROBES, STRANGERS = ORL.images[(NUMBER < 9) & (SHOT == 9)], ORL.images[NUMBER >= 30]
IMAGE_STEPS = [odvlab.TanTriggs(), odvlab.EqualizeHistogram(), odvlab.BlankFace(), odvlab.UnitLength()]


def part(mask):
    return ORL.images[mask], NUMBER[mask]


def pipeline_of(*steps):
    return FacePipeline(make_pipeline(*map(clone, steps)).steps)


@pytest.mark.parametrize("saved", [False, True])
def test_every_call_equals_the_method_on_preprocessed_images(saved, tmp_path):
    prepare = odvlab.TanTriggs().transform
    plain = make_pipeline(odvlab.TanTriggs(), odvlab.Fisherfaces()).fit(*part(TRAINED))
    odvlab.save_model(plain, tmp_path / "model")
    pipeline = odvlab.load_model(tmp_path / "model") if saved else FacePipeline(plain.steps)
    assert isinstance(pipeline, Pipeline)
    pipeline.enroll(*part(NEW)).remove(0).calibrate(STRANGERS, 0.05)
    model = odvlab.Fisherfaces().fit(prepare(ORL.images[TRAINED]), NUMBER[TRAINED])
    model.enroll(prepare(ORL.images[NEW]), 8).remove(0).calibrate(prepare(STRANGERS), 0.05)
    assert pipeline.thresholds_ == model.thresholds_
    assert_array_equal(pipeline.candidates(PROBES).scores, model.candidates(prepare(PROBES)).scores)
    assert_array_equal(pipeline.identify(PROBES), model.identify(prepare(PROBES)))
    assert_array_equal(pipeline.verify(PROBES, 8), model.verify(prepare(PROBES), 8))
    assert pipeline.set_gallery(*part(NEW)).classes_.tolist() == [8]


def test_changing_a_step_clears_the_thresholds():
    pipeline = (
        pipeline_of(odvlab.TanTriggs(), odvlab.LRC()).set_params(tantriggs__gamma=0.3).fit(*part(TRAINED))
    )
    with pytest.raises(ValueError, match="calibrate"):
        pipeline.calibrate(STRANGERS).set_params(tantriggs__gamma=0.5).identify(PROBES)


@pytest.mark.parametrize("step", IMAGE_STEPS, ids=repr)
def test_the_last_step_alone_refuses_raw_images(step):
    pipeline = make_pipeline(step, odvlab.Eigenfaces(unit_length=False)).fit(*part(TRAINED))
    for call in (pipeline[-1].candidates, lambda images: pipeline[-1].enroll(images, 9)):
        with pytest.raises(ValueError, match="Not preprocessed"):
            call(PROBES)
    assert pipeline.score(*part(TRAINED)) == 1
    assert len(pipeline.predict(ORL.images)) == 400


@pytest.mark.parametrize("step", ["TanTriggs", "EqualizeHistogram", "BlankFace", "LocalGradients"])
def test_so_does_that_of_an_old_file(step):
    folder = Path(__file__).with_name("models") / "version1"
    pipeline = odvlab.load_model(folder / f"{step}+Eigenfaces.odv")
    with pytest.raises(ValueError, match=r"Not preprocessed|Expected images of shape"):
        pipeline[-1].candidates(np.load(folder / "expected.npz")["probes"])


@pytest.mark.parametrize("last", [odvlab.Fisherfaces(), odvlab.LRC(), odvlab.APCA(5)], ids=repr)
def test_a_step_that_holds_pictures_unlearns_too(last):
    steps = odvlab.EqualizeHistogram(), odvlab.Eigenfaces(20), odvlab.UnitLength(), last
    removed = pipeline_of(*steps).fit(*part(TRAINED)).enroll(*part(NEW)).remove(3)
    fresh = pipeline_of(*steps).fit(*part(TRAINED & (NUMBER != 3))).enroll(*part(NEW))
    assert_allclose(removed[1].components_, fresh[1].components_)
    assert_allclose(removed.match_scores(PROBES), fresh.match_scores(PROBES), atol=1e-8)


def test_another_librarys_step_that_learned_from_someone_prevents_their_removal():
    rows = ORL.images.reshape(400, -1)
    pipeline = pipeline_of(PCA(20), odvlab.LRC()).fit(rows[TRAINED], NUMBER[TRAINED]).enroll(rows[NEW], 8)
    with pytest.raises(ValueError, match=r"PCA.*cannot unlearn"):
        pipeline.remove(3)
    assert pipeline.remove(8).classes_.tolist() == list(range(8))


def test_a_failed_enrolment_changes_no_step():
    pipeline = pipeline_of(odvlab.Eigenfaces(6), odvlab.LRC()).fit(*part(TRAINED))
    with pytest.raises(ValueError, match="span all"):
        pipeline.enroll(STRANGERS, 9)
    assert 9 not in pipeline[0].classes_


@pytest.mark.parametrize("step", [odvlab.Eigenfaces(3), odvlab.LocalGradients((1,), align=False)], ids=repr)
def test_features_can_come_as_a_table(step):
    pipeline = make_pipeline(odvlab.EqualizeHistogram(), step).set_output(transform="pandas")
    table = pipeline.fit_transform(*part(TRAINED))
    assert table.columns[0] == f"{type(step).__name__.lower()}0"
    assert table.columns.tolist() == pipeline.get_feature_names_out().tolist()
