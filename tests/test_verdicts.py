import json
import shutil

import numpy as np
import pandas as pd
import pytest

import odvlab
from odvlab.evaluation.statistics import Interval
from odvlab.reproduce import verdicts as module
from odvlab.reproduce.notebook import find_notebooks
from odvlab.reproduce.pages import headings
from odvlab.reproduce.verdicts import holds, load_claims, verdicts
from odvlab.resources import bundled


@pytest.fixture
def only(monkeypatch):
    """Judge one claim about ODV's recorded accuracy on FERET, with some of its fields changed."""
    claim = load_claims().query("dataset == 'feret' and table == 'recognition.summary' and column == 'rank1'")
    claim = claim.head(1).assign(
        where="method == 'ODV'", test="as published", relation="about", published="82.7"
    )

    def judge(fresh=None, **changes):
        monkeypatch.setattr(module, "load_claims", lambda: claim.assign(**changes))
        return verdicts(fresh).iloc[0]

    return judge


@pytest.mark.parametrize(
    ("relation", "value", "met"),
    [
        ("about", 83, True),
        ("about", 83.5, False),  # The tolerance is not added to the interval.
        ("about", 78.6, True),
        ("about", 78.4, False),
        ("at least", 81.5, True),
        ("at least", 82, False),
        ("at most", 78.5, True),
        ("at most", 78, False),
        ("above", 78.9, True),
        ("above", 79.5, None),
        ("above", 83, False),
    ],
)
def test_the_rule(relation, value, met):
    assert holds(Interval(80, 79, 83), relation, value, tolerance=1.5) is met


def test_a_number_without_an_interval_is_above_or_not():
    assert [holds(Interval(ours, np.nan, np.nan), "above", 1, 0) for ours in (1, 2)] == [False, True]


def test_every_claim_links_to_a_heading_and_each_paper_has_a_few_central_ones():
    table = verdicts()
    known = {(each.name, heading) for each in find_notebooks() for heading in headings(each.read())}
    assert set(zip(table["notebook"], table["section"], strict=True)) <= known
    assert table[table["sentence"] != ""].groupby("paper").size().between(5, 7).tolist() == [True, True]


def test_every_number_is_one_that_its_notebook_shows():
    shown = {each.name: json.dumps(each.read(), ensure_ascii=False) for each in find_notebooks()}
    numbers = verdicts().query("ours != '1e-08 or less'")
    assert [row.claim for row in numbers.itertuples() if row.ours.split()[0] not in shown[row.notebook]] == []


@pytest.mark.parametrize(
    "slip", [{"table": "recognition.sumary"}, {"table": "recogniton.summary"}, {"where": "method == 'OVD'"}]
)
def test_a_misspelt_name_fails(only, slip):
    with pytest.raises(ValueError, match="No results hold"):
        only(**slip)
    with pytest.raises(KeyError, match="rank_1"):
        only(column="rank_1")


def test_a_stand_in_never_decides(only):
    assert only().verdict == "reproduced"
    assert only(dataset="pf01", stand_in="feret").verdict == "supported on a stand-in"
    assert only(dataset="yaleb", published="10").verdict == "contradicted on a stand-in"
    assert only(test="tuned baseline", published="10").verdict == "does not survive"


def test_fresh_results_take_the_place_of_recorded_ones(only, tmp_path):
    shutil.copytree(bundled("data/recorded/feret"), tmp_path / "feret")
    path = tmp_path / "feret/recognition.summary.csv"
    pd.read_csv(path).assign(rank1=0.5, rank1_low=0.4, rank1_high=0.6).to_csv(path, index=False)
    assert only(tmp_path)[["ours", "data", "verdict"]].tolist() == [
        "50.0 [40.0, 60.0]",
        "FERET, fresh",
        "not reproduced",
    ]
    assert only(tmp_path, scale="-100").ours == "-50.0 [-60.0, -40.0]"


def test_the_means_that_are_claimed_are_those_of_table_1():
    means = odvlab.load_published("odv_table1").set_index("method").mean(axis=1).round(1)
    claimed = load_claims().query("dataset == 'feret' and relation == 'about' and kind == 'accuracy'")
    assert set(means) <= set(claimed["published"].astype(float))
