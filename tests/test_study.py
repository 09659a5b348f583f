"""`compare` over several sets, protocols, sizes and corruptions, and its table as an ordinary DataFrame."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import odvlab
from odvlab.evaluation import protocols
from odvlab.evaluation.corruptions import Block, Noise, Roll, Shift
from odvlab.evaluation.protocols import Given, Halves, PerPerson, Split
from odvlab.evaluation.summary import break_down, by_probe, curves, summarize, worst_mistakes

TWO_SPLITS = PerPerson(3, repeats=2)
RATES = ["rank1", "rank5", "eer"]


@pytest.fixture(scope="module")
def faces():
    orl = odvlab.load_faces("orl").select(np.arange(160)).resized(14, 12)
    return odvlab.FaceSet(orl.images, orl.people, {"condition": np.arange(160) % 5}, "mine")


@pytest.fixture(scope="module")
def table(faces):
    return odvlab.compare(faces, [odvlab.Eigenfaces(3), odvlab.LRC()], TWO_SPLITS)


class Recorder(TransformerMixin, BaseEstimator):
    """Keeps the first pixels, and notes every row that it is fitted on or shown."""

    fitted, shown = [], []

    def __init__(self, pixels=168):
        self.pixels = pixels

    def fit(self, X, y=None):
        self.fitted.append(X.copy())
        return self

    def transform(self, X):
        self.shown.append(X.copy())
        return X[:, : self.pixels]


@pytest.fixture
def recorder():
    Recorder.fitted.clear()
    Recorder.shown.clear()
    return Recorder()


def test_a_study_equals_its_parts_run_alone(faces):
    sets = {"first": faces.select(np.arange(80)), "second": faces.select(np.arange(80, 160))}
    galleries = [PerPerson(2, repeats=2), PerPerson(4, repeats=2), Halves(repeats=1)]
    methods = [odvlab.ODV(), odvlab.LRC()]
    study = summarize(odvlab.compare(sets, methods, galleries))
    parts = [odvlab.compare({name: each}, methods, one) for name, each in sets.items() for one in galleries]
    timeless = ["fit_seconds", "predict_seconds"]
    pd.testing.assert_frame_equal(
        study.drop(columns=timeless), summarize(pd.concat(parts)).drop(columns=timeless)
    )
    assert study["n"].fillna(0).tolist() == [2, 2, 4, 4, 0, 0] * 2


def test_sets_and_protocols_of_one_name_stay_apart(faces):
    table = odvlab.compare(
        [faces, faces.resized(7, 6)], odvlab.LRC(), [Halves(repeats=1, seed=s) for s in (0, 1)]
    )
    assert summarize(table)[["dataset", "protocol"]].to_numpy().tolist() == [
        [f"mine ({i})", f"halves ({j})"] for i in (1, 2) for j in (1, 2)
    ]


@pytest.mark.parametrize(
    "make",
    [
        odvlab.ODV,
        odvlab.Fisherfaces,
        odvlab.APCA,
        PCA,
        lambda size: make_pipeline(odvlab.UnitLength(), odvlab.Eigenfaces(size)),
        lambda size: make_pipeline(PCA(size), SVC()),
        lambda size: GridSearchCV(odvlab.Eigenfaces(size), {"metric": ["cosine"]}),
    ],
)
def test_each_size_of_a_sweep_equals_a_fit_of_that_size(faces, make):
    swept = odvlab.compare(faces, make(5), TWO_SPLITS, sizes=[12, 2, None])
    for size, rows in swept.groupby(swept["size"].fillna(5)):
        alone = odvlab.compare(faces, make(size), TWO_SPLITS)
        np.testing.assert_allclose(rows[RATES], alone[RATES], equal_nan=False)
    assert swept["size"].fillna(0).tolist() == [0, 0, 2, 2, 12, 12]


def test_a_sweep_takes_one_fit_and_stops_where_the_vectors_run_out(faces):
    fits = []

    class Counted(odvlab.Fisherfaces):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

    table = odvlab.compare(faces, [odvlab.LRC(), Counted()], PerPerson(3, repeats=1), sizes=[1, 15, 16, 99])
    assert table["size"].fillna(0).tolist() == [0, 1, 15] and fits == [48]
    summary = summarize(table)
    np.testing.assert_allclose(summary["difference"][1:], table["rank1"][1:] - table["rank1"][0])
    assert "only 15 vectors" in odvlab.compare(faces, Counted(), TWO_SPLITS, sizes=[99])["error"][0]


@pytest.mark.parametrize(
    "corruption", [Block([0.1, 0.4]), Noise([0.05, 0.4]), Shift([0.1, 0.3]), Roll([10, 40])]
)
def test_corruptions_reach_only_the_probes_and_are_the_same_for_every_method(faces, recorder, corruption):
    before, (split,) = faces.images.copy(), PerPerson(3, repeats=1).split(faces)
    table = odvlab.compare(faces, [recorder, recorder], [split], corruptions=corruption)
    np.testing.assert_array_equal(faces.images, before)
    np.testing.assert_array_equal(recorder.fitted, [before[split.train].reshape(48, -1)] * 2)
    probes = np.reshape([X for X in recorder.shown if len(X) == len(split.probe)], (2, 3, -1))
    np.testing.assert_array_equal(probes[0], probes[1])
    damage = np.abs(probes[0] - before[split.probe].ravel()).mean(axis=1)
    assert 0 == damage[0] < damage[1] < damage[2]
    assert table["rank1"][2] < table["rank1"][0]
    assert table["level"][:3].tolist() == [0, *corruption.levels]


def test_a_pictures_corruption_depends_on_the_seed_and_not_on_its_neighbours(faces):
    everyone = Block(0.25).apply(faces.images, np.arange(160), 0.25)
    np.testing.assert_array_equal(Block(0.25).apply(faces.images[[7]], np.array([7]), 0.25), everyone[[7]])
    assert (Block(0.25, seed=1).apply(faces.images, np.arange(160), 0.25) != everyone).any()
    np.testing.assert_array_equal((everyone == 0).sum(axis=(1, 2)), 7 * 6)


def test_the_table_survives_renaming_filtering_joining_and_pickling(faces, table):
    later = odvlab.compare(faces, [odvlab.LRC(), odvlab.ODV()], TWO_SPLITS)
    joined = pd.concat([table.replace({"method": {"Eigenfaces": "PCA"}}), later]).sample(
        frac=1, random_state=0
    )
    summary = summarize(pickle.loads(pickle.dumps(joined)), against="PCA")
    together = odvlab.compare(
        faces, {"PCA": odvlab.Eigenfaces(3), "LRC": odvlab.LRC(), "ODV": odvlab.ODV()}, TWO_SPLITS
    )
    pd.testing.assert_frame_equal(
        *(
            each.filter(regex="rank|eer|diff|p_value|splits").sort_index()
            for each in (summary, summarize(together))
        )
    )


def test_the_table_holds_no_images_and_shows_mistakes_while_the_faces_exist():
    faces = odvlab.load_faces("orl").select(np.arange(100))
    table = odvlab.compare(faces, odvlab.Eigenfaces(2), TWO_SPLITS)
    assert len(pickle.dumps(table)) < faces.images.nbytes / 100 and not table.attrs
    with_images = worst_mistakes(table)
    del faces
    pd.testing.assert_frame_equal(
        worst_mistakes(table), with_images.drop(columns=["true_image", "chosen_image"])
    )
    again = odvlab.load_faces("orl").select(np.arange(100))
    pd.testing.assert_frame_equal(worst_mistakes(table, faces=again), with_images)
    with pytest.raises(ValueError, match="not the faces"):
        worst_mistakes(table, faces=again.resized(8, 8))


def test_different_methods_under_one_name_are_never_pooled(table):
    with pytest.raises(ValueError, match="different methods"):
        summarize(table.assign(method="one"))
    assert len(summarize(table.assign(kind=table["method"], method="one"), by="kind")) == 2


def test_only_the_same_probes_are_paired(faces, table):
    other_seed = odvlab.compare(faces, odvlab.ODV(), PerPerson(3, repeats=2, seed=1))
    assert summarize(pd.concat([table, other_seed]))["difference"].isna().tolist() == [True, False, True]


def test_the_reduction_is_the_share_of_errors_removed(table):
    errors = 1 - summarize(table)["rank1"]
    assert summarize(table).loc["LRC", "reduction"] == pytest.approx(1 - errors["LRC"] / errors["Eigenfaces"])


def test_probes_can_be_listed_and_divided_by_a_column(faces, table):
    probes = by_probe(table)
    np.testing.assert_allclose(probes.groupby(["method", "split"])["hit"].mean(), table["rank1"])
    assert (probes["person"] == faces.people[probes["probe"]]).all()
    by_split = probes.groupby([probes["probe"] % 5, "method", "split"])["hit"].mean()
    summary = summarize(break_down(table, faces.meta["condition"]), by="condition")
    np.testing.assert_allclose(summary["rank1"], by_split.groupby(level=[0, 1]).mean())


def test_curves_keep_experiments_apart(faces):
    table = odvlab.compare(faces, odvlab.ODV(), [PerPerson(n, repeats=1) for n in (2, 4)], sizes=[1, 9])
    np.testing.assert_allclose(curves(table)["cmc"].query("rank == 1")["accuracy"], table["rank1"])


def test_ready_made_splits_are_used_as_given_and_cannot_leak(faces, table):
    methods = [odvlab.Eigenfaces(3), odvlab.LRC()]
    np.testing.assert_array_equal(
        odvlab.compare(faces, methods, TWO_SPLITS.split(faces))[RATES], table[RATES]
    )
    even, odd = np.arange(0, 160, 2), np.arange(1, 160, 2)
    for split, message in [
        (Split(even, even, np.append(odd, 0)), "probes 0 are also"),
        (Split(np.arange(160), even, odd), "are also training"),
        (Split(even + 1, even + 1, odd + 1), "subtract 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            odvlab.compare(faces, methods, [split])
    twice = faces.select(np.append(np.arange(160), 0))
    leaky = [Split(even, even, np.append(odd, 160))]
    assert [len(Given(leaky, allow_copies=allowed).split(twice)[0].probe) for allowed in (False, True)] == [
        80,
        81,
    ]


@pytest.mark.parametrize(
    "protocol",
    [
        PerPerson(4, repeats=1),
        protocols.UnseenPeople(2, repeats=1),
        protocols.OpenSet(repeats=1),
        protocols.LeaveOneConditionOut(),
        protocols.ByColumn("condition", [0, 1], 3),
    ],
    ids=lambda protocol: protocol.label,
)
@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        (odvlab.MLDA(), "regularization", 0.1),
        (odvlab.Eigenfaces(), "n_components", 6),
        (odvlab.APCA(), "n_components", 4),
        (make_pipeline(odvlab.TanTriggs(), odvlab.APCA()), "apca__n_components", 4),
        (PCA(), "n_components", 6),
        (make_pipeline(PCA(6), SVC()), "svc__C", 10),
    ],
    ids=lambda given: type(given).__name__,
)
def test_a_search_with_nothing_to_choose_equals_the_bare_estimator(faces, protocol, estimator, name, value):
    twice = RandomizedSearchCV(estimator, [{name: [value]}] * 2, n_iter=2, error_score="raise")
    searches = [GridSearchCV(estimator, {name: [value]}), twice]
    table = odvlab.compare(faces, [estimator.set_params(**{name: value}), *searches], protocol)
    ran = [rows for _, rows in table.groupby("method", sort=False)]
    for rows in ran[1:]:
        np.testing.assert_array_equal(rows[RATES], ran[0][RATES])
    assert not table["error"].any()


def test_a_search_needs_two_images_of_a_person_only_if_it_has_a_choice(faces):
    searches = [GridSearchCV(PCA(), {"n_components": sizes}) for sizes in ([5], [5, 6])]
    bare, one, two = odvlab.compare(faces, [PCA(5), *searches], PerPerson(1, repeats=1)).itertuples()
    assert one.outcome == bare.outcome and "two images" in two.error


def test_a_search_hands_each_fold_its_own_conditions(faces):
    seen = []

    class Spy(odvlab.LRC):
        def fit(self, X, y, condition=None):
            position = {image.tobytes(): at for at, image in enumerate(faces.images)}
            seen.append([position[image.tobytes()] % 5 for image in X] == condition.tolist())
            return super().fit(X, y)

    odvlab.compare(faces, GridSearchCV(make_pipeline(Spy()), {"spy__unit_length": [True, False]}), TWO_SPLITS)
    assert seen == [True] * 14


def test_a_bare_transformer_is_tuned_on_two_images_a_person_and_never_on_probes(faces, recorder):
    (split,) = PerPerson(2, repeats=1).split(faces)
    row = odvlab.compare(faces, GridSearchCV(recorder, {"pixels": [2, 168]}), [split]).iloc[0]
    assert row["settings"] == "pixels=168"
    *before_the_end, probes = recorder.shown
    gallery = {image.tobytes() for image in faces.images[split.train]}
    assert {image.tobytes() for image in np.vstack(before_the_end + recorder.fitted)} == gallery
    assert len(probes) == len(split.probe)
    assert row["rank1"] == odvlab.compare(faces, recorder, [split])["rank1"][0]


def test_the_table_reports_what_a_method_chose(faces):
    (split,) = PerPerson(3, repeats=1).split(faces)
    model = odvlab.Fisherfaces(n_pca=20).fit(faces.images[split.train], faces.people[split.train])
    settings = summarize(odvlab.compare(faces, model, [split]))["settings"].item()
    assert settings == f"n_components=15, regularization={model.regularization_:g}"


def test_bad_studies_are_refused_before_any_fit(faces, recorder):
    features = faces.images.mean(axis=1)
    for call, message in [
        ({"sizes": [0]}, "whole numbers"),
        ({"sizes": [2.5]}, "whole numbers"),
        ({"corruptions": "block"}, "such as"),
        ({"corruptions": [Block(0.1), Block(0.1, seed=1)]}, "twice"),
        ({"corruptions": Block(0.1), "methods": [recorder, features]}, "ready-made features"),
        ({"faces": [faces, faces], "methods": [recorder, features]}, "one set of faces"),
        ({"faces": [faces, faces.select(np.arange(10))]}, "at least 2 people"),
        ({"faces": []}, "FaceSet"),
        ({"protocol": [PerPerson(2), PerPerson(10)]}, "at least 11 images"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            odvlab.compare(**{"faces": faces, "methods": recorder} | call)
    assert not recorder.fitted
    with pytest.raises(ValueError, match=r"between 0 and 0\.9"):
        Block([10, 20])
