import numpy as np
import pytest

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.protocols import unseen_pose_protocol
from odvlab.evaluation.separation import own_and_others, separation


def faces_with(**meta):
    columns = {name: np.resize(values, 18) for name, values in meta.items()}
    return FaceSet(np.random.default_rng(0).random((18, 12, 12)), np.repeat(np.arange(6), 3), columns)


def test_a_probes_own_person_is_not_among_the_others():
    rows = own_and_others(np.array([[4.0, 1, 6], [2, 3, 5]]), ["a", "b", "c"], ["b", "c"])
    assert rows[["own", "others", "own_nearest"]].to_numpy().tolist() == [[1, 5, 1], [5, 2.5, 0]]


def test_a_stranger_has_no_own_distance():
    with pytest.raises(ValueError, match="must be enrolled"):
        own_and_others(np.ones((2, 2)), ["a", "b"], ["a", "z"])


def test_cases_are_pooled_apart_and_repeats_do_not_pass_for_more_people():
    distances, people = np.random.default_rng(0).uniform(1, 2, (30, 10)), np.arange(30) % 10
    alike = own_and_others(distances, np.arange(10), people)
    nearer = alike.assign(own=alike["own"] / 2)
    table = separation([nearer.assign(case="z"), *[alike.assign(case="a")] * 5], ["case"]).set_index("case")
    assert table.index.tolist() == ["z", "a"]
    assert table.loc["a", "ratio"] == pytest.approx(alike["own"].mean() / alike["others"].mean())
    assert table.loc["a", "ratio_low"] < 1 < table.loc["a", "ratio_high"]
    ends = ["ratio_low", "ratio_high"]
    np.testing.assert_allclose(table.loc["a", ends], 2 * table.loc["z", ends])


def test_nothing_to_pool_gives_the_columns_alone():
    table = separation([], ["pose"])
    assert table.empty and {"pose", "ratio", "own_nearest"} <= set(table)


def test_an_unseen_pose_is_missing_from_the_gallery():
    faces = faces_with(pose=["front"], yaw=[-15, 0, 15])
    splits, yaws = unseen_pose_protocol(faces).split(faces), faces.meta["yaw"]
    assert len(splits) == 3
    assert all(set(yaws[split.gallery]).isdisjoint(yaws[split.probe]) for split in splits)


@pytest.mark.parametrize(
    "meta",
    [{}, {"yaw": [0]}, {"yaw": np.arange(18.0)}, {"pose": ["a"] * 3 + ["b"] * 3}, {"pose": ["a", "b", None]}],
)
def test_faces_without_usable_poses_have_no_such_protocol(meta):
    assert unseen_pose_protocol(faces_with(**meta)) is None
