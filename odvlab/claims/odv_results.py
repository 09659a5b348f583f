"""The ODV paper's claims in sections 4.2 and 4.3."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scipy.stats import binomtest

from odvlab.claims.odv_theory import TITLES
from odvlab.claims.rule import Claim, Evidence, difference, find_evidence, interval_of
from odvlab.evaluation.statistics import Interval
from odvlab.experiments.recognition import recognition, training_times
from odvlab.experiments.verification import verification
from odvlab.reproduce.results import load_published

BASELINES = load_published("odv_table1").query("method != 'ODV'")["method"].tolist()


def claims(fresh: str | Path | None) -> Iterator[Claim]:
    verified, recognised, timed = (
        {dataset: find_evidence(experiment, dataset, title, fresh) for dataset, title in TITLES.items()}
        for experiment in (verification, recognition, training_times)
    )
    yield from _verification(verified)
    yield from _table_1(recognised["feret"])
    yield from _rankings(recognised)
    yield from _training_times(timed)


def _verification(evidence: dict[str, Evidence | None]) -> Iterator[Claim]:
    claim = partial(Claim, "ODV verification")
    for row in load_published("verification").query("method == 'ODV'").itertuples():
        found = evidence[row.database]
        yield claim(
            "Fig. 8: ODV's EER (%)",
            "equal error rate",
            "at most",
            row.eer_percent,
            found,
            partial(_eer, "ODV"),
        )
        text = "Fig. 6-7: few impostors lie outside the 95% circle (%)"
        yield claim(text, "small portion", "at most", None, found, _impostors_outside)
    text = "ODV's EER is lower than Fisherfaces', both run on our splits (points lower)"
    yield claim(
        text,
        "ranking",
        "above",
        None,
        evidence["pie"],
        lambda pie: difference(_eer("Fisherfaces", pie), _eer("ODV", pie)),
    )


def _table_1(feret: Evidence | None) -> Iterator[Claim]:
    claim, table = partial(Claim, "ODV Table 1"), load_published("odv_table1").set_index("method")
    for method in ("ODV", *BASELINES):
        mean = round(table.loc[method].mean(), 1)
        text = f"{method}, mean of the seven folds (%)"
        yield claim(text, "accuracy", "about", mean, feret, partial(_accuracy, method))
    for fold, accuracy in table.loc["ODV"].items():
        yield claim(
            f"ODV on {fold} (%)", "accuracy", "about", accuracy, feret, partial(_on_fold, "ODV", fold)
        )
    text = "ODV is the best method on most folds (% of folds)"
    yield claim(text, "most", "above", None, feret, _folds_won)
    for lead in load_published("odv_leads").fillna("").itertuples():
        text = f"ODV's lead over {lead.against}{lead.fold and ' on ' + lead.fold} (points)"
        measure = partial(_lead_on_fold, lead.fold) if lead.fold else partial(_lead, [lead.against])
        yield claim(text, "accuracy", "at least", lead.at_least, feret, measure)


def _rankings(evidence: dict[str, Evidence | None]) -> Iterator[Claim]:
    claim = partial(Claim, "ODV ranking and Fig. 9")
    for found in evidence.values():
        text = "ODV beats all six baselines (lead over the best, points)"
        yield claim(text, "ranking", "above", None, found, partial(_lead, BASELINES))
    for dataset in ("ar", "yaleb"):
        yield claim("KFDA beats KPCA (points)", "ranking", "above", None, evidence[dataset], _kernel_lead)
    yield claim(
        "KFDA is no better than KPCA (points)", "accuracy", "at most", 0, evidence["pie"], _kernel_lead
    )
    quantities: dict[str, tuple[str, Callable[[int, Evidence], Interval]]] = {
        "odv_accuracy": ("ODV with {} for each person (%)", partial(_at_size, ["ODV"])),
        "best_baseline_accuracy": ("The best baseline with {} in all (%)", partial(_at_size, BASELINES)),
        "odv_lead": ("ODV's lead with {} (points)", _lead_at_size),
    }
    for row in load_published("odv_low_dimensions").replace("equals", "about").itertuples():
        text, measure = quantities[row.quantity]
        text = text.format(f"{row.vectors} vector{'s' * (row.vectors > 1)}")
        yield claim(
            text, "accuracy", row.relation, row.percent, evidence[row.database], partial(measure, row.vectors)
        )


def _training_times(evidence: dict[str, Evidence | None]) -> Iterator[Claim]:
    """Seconds belong to the authors' machine and code, so only their order is a claim."""
    table = load_published("odv_table2").set_index("database").drop(columns="size")
    for dataset, seconds in table.iterrows():
        slower = seconds.index[seconds > seconds["ODV"]].tolist()
        text = f"Algorithm 1 trains faster than {', '.join(slower)} (the fastest's time / its time)"
        yield Claim(
            "ODV Table 2", text, "faster", "above", None, evidence[dataset], partial(_speed_up, slower)
        )
        for rival in seconds.index[seconds < seconds["ODV"]]:
            text = f"Algorithm 1 trains more slowly than {rival} ({rival}'s time / its time)"
            yield Claim(
                "ODV Table 2", text, "faster", "at most", None, evidence[dataset], partial(_speed_up, [rival])
            )


def _eer(method: str, evidence: Evidence) -> Interval:
    rates = interval_of(evidence.rows("summary", method=method), "eer", "eer_low", "eer_high")
    return Interval(*(100 * rate for rate in rates))


def _impostors_outside(evidence: Evidence) -> float:
    return 100 * evidence.rows("summary", method="ODV")["impostors_outside"].item()


def _accuracy(method: str, evidence: Evidence) -> Interval:
    return interval_of(evidence.rows("summary", method=method), "accuracy")


def _on_fold(method: str, fold: str, evidence: Evidence) -> Interval:
    """A fold has one probe of each person, so its interval is binomial."""
    accuracy = evidence.rows("splits", method=method, fold=fold)["accuracy"].mean()
    people = int(evidence.rows("by_size", method="ODV", size=1)["total_vectors"].item())
    ends = binomtest(round(accuracy * people / 100), people).proportion_ci(method="wilson")
    return Interval(accuracy, 100 * ends.low, 100 * ends.high)


def _folds_won(evidence: Evidence) -> float:
    folds = evidence.rows("splits").pivot_table("accuracy", "fold", "method")
    return 100 * (folds["ODV"] > folds[BASELINES].max(axis=1)).mean()


def _lead_on_fold(fold: str, evidence: Evidence) -> Interval:
    best = max(_on_fold(method, fold, evidence) for method in BASELINES)
    return difference(_on_fold("ODV", fold, evidence), best)


def _lead(rivals: list[str], evidence: Evidence) -> Interval:
    best = evidence.rows("summary", method=rivals).nlargest(1, "accuracy")
    return Interval(*(-end for end in interval_of(best, "difference", "difference_high", "difference_low")))


def _kernel_lead(evidence: Evidence) -> Interval:
    return difference(_accuracy("KFDA", evidence), _accuracy("KPCA", evidence))


def _at_size(methods: list[str], size: int, evidence: Evidence) -> Interval:
    return interval_of(
        evidence.rows("by_size", method=methods, size=size).nlargest(1, "accuracy"), "accuracy"
    )


def _lead_at_size(size: int, evidence: Evidence) -> Interval:
    return difference(_at_size(["ODV"], size, evidence), _at_size(BASELINES, size, evidence))


def _speed_up(rivals: list[str], evidence: Evidence) -> float:
    fastest, literal = (
        evidence.rows("times", method=each)["fit_seconds"].min() for each in (rivals, "ODV (literal)")
    )
    return fastest / literal
