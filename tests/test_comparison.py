import io

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC

import odvlab
from odvlab.evaluation import metrics, statistics
from odvlab.evaluation.protocols import Halves, LeaveOneConditionOut, OpenSet, PerPerson, UnseenPeople
from odvlab.evaluation.summary import curves, summarize, worst_mistakes
from odvlab.methods.preprocessing import EqualizeHistogram

ONE_SPLIT = PerPerson(2, repeats=1)
RATES = ["rank1", "rank5", "eer"]


@pytest.fixture(scope="module")
def faces():
    orl = odvlab.load_faces("orl").select(np.arange(200)).resized(14, 12)
    return odvlab.FaceSet(orl.images, orl.people, {"condition": np.arange(200) % 10})


@pytest.fixture(scope="module")
def table(faces):
    methods = {"coarse": PCA(3), "fine": PCA(20), "LRC": odvlab.LRC(), "broken": PCA(999)}
    return odvlab.compare(faces, methods, PerPerson(2, repeats=3))


def test_a_row_holds_the_metrics_of_a_plain_fit(faces, table):
    split = PerPerson(2).split(faces)[1]
    model = odvlab.LRC().fit(faces.images[split.train], faces.people[split.train])
    scores = model.match_scores(faces.images[split.probe])
    truth = metrics.true_columns(model.classes_, faces.people[split.probe])
    expected = [*metrics.cmc(scores, truth)[[0, 4]], metrics.eer(scores, truth)]
    assert table.set_index(["method", "split"]).loc[("LRC", 1), RATES].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("people", [2, 20])
@pytest.mark.parametrize(
    "estimator",
    [
        RidgeClassifier(),
        KNeighborsClassifier(1),
        make_pipeline(PCA(3), "passthrough", make_pipeline(GaussianNB())),
        make_pipeline(PCA(3), odvlab.Eigenfaces()),
        GridSearchCV(make_pipeline(PCA(2), odvlab.Eigenfaces()), {"pca__n_components": [2, 3]}, cv=2),
        SVC(break_ties=True),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_classifier_gets_its_own_accuracy(faces, estimator, people):
    faces = faces.select(np.arange(10 * people))
    protocol = PerPerson(4, repeats=1)
    (split,), rows = protocol.split(faces), faces.images.reshape(len(faces), -1)
    found = odvlab.compare(faces, estimator, protocol).iloc[0]
    estimator.fit(rows[split.train], faces.people[split.train])
    assert found["error"] == ""
    assert found["rank1"] == pytest.approx(estimator.score(rows[split.probe], faces.people[split.probe]))


def test_features_transformers_and_pipelines_agree(faces):
    equalized = EqualizeHistogram().fit_transform(faces.images).reshape(200, -1)
    nearest = KNeighborsClassifier(1, metric="cosine")
    methods = [
        equalized,
        (pd.DataFrame(equalized), nearest),
        EqualizeHistogram(),
        make_pipeline(EqualizeHistogram(), FunctionTransformer(), nearest),
    ]
    table = odvlab.compare(faces, methods, ONE_SPLIT)
    assert table["method"][1] == "features + KNeighborsClassifier"
    assert table["rank1"].tolist() == [table["rank1"][1]] * 4


def test_pairwise_svm_scores_become_scores_for_people(faces):
    table = odvlab.compare(
        faces.select(np.arange(30)), [SVC(), SVC(decision_function_shape="ovo")], ONE_SPLIT
    )
    assert table["method"].tolist() == ["SVC (1)", "SVC (2)"]
    assert table.loc[0, RATES].tolist() == table.loc[1, RATES].tolist()


def test_each_step_learns_from_its_own_role_and_never_from_probes(faces):
    seen = []

    class Spy(TransformerMixin, BaseEstimator):
        def fit(self, X, y, condition=None):
            seen.append((X, y, condition))
            return self

        def transform(self, X):
            return X

    class Classifier(RidgeClassifier):
        def fit(self, X, y):
            seen.append((X, y, None))
            return super().fit(X, y)

    protocol = UnseenPeople(repeats=1)
    odvlab.compare(faces, make_pipeline(Spy(), Classifier()), protocol)
    (split,) = protocol.split(faces)
    for (X, y, _), role in zip(seen, (split.train, split.gallery), strict=True):
        np.testing.assert_array_equal(X, faces.images[role].reshape(len(role), -1))
        np.testing.assert_array_equal(y, faces.people[role])
    np.testing.assert_array_equal(seen[0][2], split.train % 10)


def test_our_methods_get_pictures_and_conditions_and_enrol_unseen_people(faces):
    seen = []

    class Spy(odvlab.Eigenfaces):
        def fit(self, X, y, condition=None):
            seen.append((X.shape, condition.tolist()))
            return super().fit(X, y)

    protocol = UnseenPeople(repeats=1)
    (split,) = protocol.split(faces)
    model = odvlab.Eigenfaces(5).fit(faces.images[split.train], faces.people[split.train])
    model.set_gallery(faces.images[split.gallery], faces.people[split.gallery])
    expected = model.score(faces.images[split.probe], faces.people[split.probe])
    assert odvlab.compare(faces, Spy(5), protocol)["rank1"][0] == pytest.approx(expected)
    assert seen == [((100, 14, 12), (split.train % 10).tolist())]


@pytest.mark.parametrize(
    ("step", "shape"),
    [
        (FunctionTransformer(np.sqrt), (14, 12)),
        (FunctionTransformer(lambda rows: rows.reshape(-1, 14, 12)[:, ::2]), (7, 12)),
        (GaussianRandomProjection(14 * 12), (14 * 12,)),
    ],
)
def test_our_methods_get_pictures_again_after_a_step_that_kept_them(faces, step, shape):
    seen = []

    class Spy(odvlab.LRC):
        def fit(self, X, y):
            seen.append(X.shape[1:])
            return super().fit(X, y)

    assert odvlab.compare(faces, make_pipeline(step, Spy()), ONE_SPLIT)["error"][0] == ""
    assert seen == [shape]


def test_lda_learns_a_projection_for_unseen_people(faces):
    protocol, lda = UnseenPeople(repeats=1), make_pipeline(PCA(15), LinearDiscriminantAnalysis())
    (split,), rows = protocol.split(faces), faces.images.reshape(200, -1)
    features = lda.fit(rows[split.train], faces.people[split.train]).transform(rows)
    table = odvlab.compare(faces, [lda, features], protocol)
    assert table.loc[0, RATES].tolist() == pytest.approx(table.loc[1, RATES].tolist())


def test_the_summary_resamples_people_and_counts_unequal_splits_alike(faces):
    faces = odvlab.FaceSet(faces.images, faces.people, {"condition": np.arange(200) % 10 < 2})
    methods, protocol = {"coarse": odvlab.Eigenfaces(3), "LRC": odvlab.LRC()}, LeaveOneConditionOut()
    by_person = np.zeros((2, 20))
    for split in protocol.split(faces):
        for row, model in zip(by_person, methods.values(), strict=True):
            model.fit(faces.images[split.train], faces.people[split.train])
            right = model.predict(faces.images[split.probe]) == faces.people[split.probe]
            row += pd.Series(right).groupby(faces.people[split.probe]).mean().to_numpy() / 2
    summary, people = summarize(odvlab.compare(faces, methods, protocol)), np.arange(20)
    interval = summary.loc["coarse", ["rank1", "rank1_low", "rank1_high"]].tolist()
    np.testing.assert_allclose(interval, statistics.rate_interval(by_person[0], np.ones(20), people, 200))
    gains = by_person[1] - by_person[0]
    assert summary.loc["LRC", "p_value"] == pytest.approx(statistics.paired_test(gains, people))


def test_a_method_that_only_predicts_has_only_rank_one(faces):
    class First:
        def fit(self, X, y):
            self.first = y[0]

        def predict(self, X):
            return [self.first] * len(X)

    summary = summarize(odvlab.compare(faces, First(), ONE_SPLIT)).loc["First"]
    assert summary["rank1"] == pytest.approx(1 / 20)
    assert summary[["rank5", "eer"]].isna().all()


def test_unseeded_estimators_repeat_and_the_callers_own_stay_untouched(faces):
    projection = GaussianRandomProjection(5)
    table = odvlab.compare(faces, [projection, projection], ONE_SPLIT)
    assert table["eer"][0] == table["eer"][1]
    assert projection.random_state is None and not hasattr(projection, "components_")


def test_open_set_and_copies_have_columns_only_where_they_apply(faces, table):
    assert not {"open_set", "copies"} & {*table}
    twice = faces.select(np.tile(np.arange(60), 2))
    with pytest.warns(UserWarning, match="Duplicate: 60 images"):
        found = odvlab.compare(twice, odvlab.LRC(), OpenSet(2, repeats=1)).iloc[0]
    assert 0 < found["open_set"] <= found["rank1"]
    assert 0 < found["copies"] == 120 - 8 - found["probes"]


@pytest.mark.filterwarnings("error")
def test_the_audit_speaks_only_of_faults_and_names_images_as_the_set_does(faces):
    assert odvlab.compare(faces, odvlab.LRC(), ONE_SPLIT)["error"][0] == ""
    images = faces.images.copy()
    images[150] = images[7]
    with pytest.warns(UserWarning, match=r"another person's: 1 image \(image 150 = image 7\)"):
        odvlab.compare(odvlab.FaceSet(images, faces.people), odvlab.LRC(), ONE_SPLIT)
    images[123] = 0.3
    with pytest.raises(ValueError, match=r"Blank images: image 123\."):
        odvlab.compare(odvlab.FaceSet(images, faces.people), odvlab.LRC(), ONE_SPLIT)


def test_the_control_runs_where_some_borders_are_black(faces):
    images = faces.images.copy()
    images[::7] *= np.pad(np.ones((10, 8)), 2)
    control = make_pipeline(odvlab.BlankFace(), odvlab.Eigenfaces())
    assert odvlab.compare(odvlab.FaceSet(images, faces.people), control, ONE_SPLIT)["error"][0] == ""


def test_the_default_methods_run(faces):
    table = odvlab.compare(faces.select(np.arange(50)), protocol=Halves(repeats=1))
    assert (table["rank1"] > 0.7).all()


def test_a_failure_is_reported_and_the_rest_is_kept(table):
    summary = summarize(table)
    assert summary["splits"].tolist() == [3, 3, 3, 0]
    assert summary.loc["broken", "error"].startswith("Failed on 3 of 3 splits. ValueError: n_components=999")
    means = table.groupby("method", sort=False)[RATES].mean()
    np.testing.assert_allclose(summary[RATES], means)
    for rate in RATES:
        assert (summary[f"{rate}_low"] < summary[rate])[:3].all()
        assert (summary[rate] < summary[f"{rate}_high"])[:3].all()


def test_nan_scores_are_a_failure(faces):
    features = faces.images.reshape(200, -1).copy()
    features[5] = np.nan
    assert "NaN" in odvlab.compare(faces, features, ONE_SPLIT)["error"][0]


def test_paired_tests_are_against_the_chosen_method_and_corrected(table):
    summary = summarize(table, against="fine")
    np.testing.assert_allclose(
        summary["difference"].iloc[[0, 2]], (summary["rank1"] - summary["rank1"]["fine"]).iloc[[0, 2]]
    )
    alone = [summarize(table[table["method"].isin(["fine", rival])], "fine") for rival in ("coarse", "LRC")]
    uncorrected = [found["p_value"].dropna().item() for found in alone]
    np.testing.assert_allclose(summary["p_value"].dropna(), statistics.holm(uncorrected))
    assert summary.loc["coarse", "difference_high"] < 0 and summary.loc["coarse", "p_value"] < 0.01


def test_a_selection_of_rows_is_summarised_alone(table):
    first = table[table["split"] == 0]
    np.testing.assert_allclose(summarize(first)["eer"], first["eer"])
    assert curves(first)["cmc"].query("rank == 5")["accuracy"].tolist() == first["rank5"].tolist()[:3]


def test_the_worst_mistakes_are_the_clearest_wrong_answers(faces):
    (split,) = ONE_SPLIT.split(faces)
    model = odvlab.LRC().fit(faces.images[split.train], faces.people[split.train])
    scores = model.match_scores(faces.images[split.probe])
    own = scores[model.classes_ == faces.people[split.probe, None]]
    clearest = np.argsort((own - scores.max(axis=1)) / scores.std(axis=1))[:4]
    table = odvlab.compare(faces, odvlab.LRC(), ONE_SPLIT)
    worst = worst_mistakes(table, count=4)
    assert worst["probe"].tolist() == split.probe[clearest].tolist()
    assert worst["chosen"].tolist() == model.predict(faces.images[worst["probe"]]).tolist()
    assert worst["file"].tolist() == [f"image {probe}" for probe in worst["probe"]]
    for role in ("true", "chosen"):
        assert worst[f"{role}_image"].isin(split.gallery).all()
        assert faces.people[worst[f"{role}_image"]].tolist() == worst[role].tolist()
    assert len(worst_mistakes(table, count=999)) == round(160 * (1 - table["rank1"][0]))


def test_bad_requests_are_refused_before_any_fit(faces, table):
    for methods, message in [
        ([], "no method"),
        (odvlab.ODV, r"ODV\(\)"),
        ("ODV", "must be an estimator"),
        (np.ones((3, 4)), "each of the 200 images"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            odvlab.compare(faces, methods)
    for protocol in (Halves, "halves"):
        with pytest.raises(TypeError, match=r"such as Halves\(\)"):
            odvlab.compare(faces, odvlab.LRC(), protocol)
    with pytest.raises(ValueError, match="at least 11 images"):
        odvlab.compare(faces, odvlab.LRC(), PerPerson(10))
    with pytest.raises(ValueError, match="not among the methods that ran"):
        summarize(table, against="broken")
    with pytest.raises(ValueError, match="to_pickle"):
        summarize(pd.read_csv(io.StringIO(table.to_csv())))
