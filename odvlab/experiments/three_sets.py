"""The merged-APCA paper's protocol (section 4), and the counting of errors under it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.metrics import hits, true_columns
from odvlab.evaluation.protocols import Mask, Protocol, Split
from odvlab.evaluation.running import run_tasks
from odvlab.evaluation.statistics import paired_test, ratio_interval
from odvlab.linalg import Floats
from odvlab.methods.apca.samples import Codes, condition_codes, deal_people, reference_images
from odvlab.methods.base import Recognizer
from odvlab.methods.discriminant import person_labels
from odvlab.methods.linear import Eigenfaces

_REFERENCES = {"feret": "ba", "ar": 1, "yaleb": "A+000E+00"}


class Trial(NamedTuple):
    """A split, and for every image its set (1, 2, or 3 for the test people) and its condition.

    Conditions are numbered from the reference, 0, and are NaN where unknown.
    """

    split: Split
    sets: Codes
    conditions: Floats

    @property
    def options(self) -> dict[str, Any]:
        """What an APCA needs to fit the training images' `eigenspace` coordinates."""
        has_reference = (self.conditions[self.split.train] == 0).any()
        return {"reference": 0 if has_reference else None, "unit_length": False}


@dataclass(frozen=True, kw_only=True)
class ThreeSets(Protocol):
    """Deal the people into three sets, which take turns as the test set: three splits for each repeat.

    The other two train. A test person is enrolled from their image in the `reference` condition, or else
    their first, and their other images are probes.
    """

    repeats: int = 1
    seed: int = 0
    reference: Any = None

    def trials(self, faces: FaceSet) -> list[Trial]:
        """The splits, with what the paper's methods need to know beyond them."""
        codes = self._conditions(faces)
        conditions = np.where(codes < 0, np.nan, codes)
        return [Trial(*pair, conditions) for pair in zip(self.split(faces), self._sets(faces), strict=True)]

    def _roles(self, faces: FaceSet) -> dict[str, tuple[Mask, Mask, Mask]]:
        enrolled = np.isin(np.arange(len(faces)), reference_images(faces.people, self._conditions(faces)))
        return {
            str(i): (sets < 3, (sets == 3) & enrolled, (sets == 3) & ~enrolled)
            for i, sets in enumerate(self._sets(faces))
        }

    def _conditions(self, faces: FaceSet) -> Codes:
        return condition_codes(faces.meta.get("condition"), self.reference, faces.people)[0]

    def _sets(self, faces: FaceSet) -> Iterator[Codes]:
        people = person_labels(faces.people)
        if (count := np.count_nonzero(np.bincount(people) > 1)) < 6:
            raise ValueError(
                f"Three sets need 6 people with several images each, but {faces.name} has {count}. Add people."
            )
        if self.repeats < 1:
            raise ValueError(f"repeats must be at least 1, got {self.repeats}.")
        for repeat in range(self.repeats):
            _, second, third = deal_people(people, 3, np.random.default_rng([self.seed, repeat]))
            hands = np.isin(people, second) + 2 * np.isin(people, third)
            yield from ((hands + turn) % 3 + 1 for turn in range(3))


def tasks(
    faces: FaceSet, repeats: int, seed: int, reference: Any
) -> Iterator[tuple[str, FaceSet, list[Trial]]]:
    """What stands in for PF01 in `faces`: each task's name, images and trials."""
    reference = _REFERENCES.get(faces.name) if reference is None else reference
    protocol = ThreeSets(repeats=repeats, seed=seed, reference=reference)
    if faces.name == "ar":
        unoccluded = faces.select(faces.meta.condition <= 7)
        first_day = unoccluded.select(unoccluded.meta.day == 1)
        yield "conditions 1-7", first_day, protocol.trials(first_day)
        yield "across days", unoccluded, _across_days(unoccluded, protocol)
    else:
        if faces.name == "yaleb":
            faces = faces.select(faces.meta.pose == 0).resized(48, 42)
        yield "all", faces, protocol.trials(faces)


def _across_days(faces: FaceSet, protocol: ThreeSets) -> list[Trial]:
    """Train on both days as separate conditions, enrol from the first day, and probe with the second."""
    later = (faces.meta.day == 2).to_numpy()
    return [
        Trial(split._replace(probe=split.probe[later[split.probe]]), sets, conditions + 7 * later)
        for split, sets, conditions in protocol.trials(faces)
    ]


def most_features(faces: FaceSet, trial: Trial) -> int:
    """Half the rank that the within-person covariance can have in the smallest of the three sets."""
    masks = (trial.sets == number for number in (1, 2, 3))
    ranks = [len(np.unique(faces.copy_groups[mask])) - len(np.unique(faces.people[mask])) for mask in masks]
    return max(1, min(min(ranks) // 2, faces.images[0].size))


def eigenspace(images: Floats, people: Any, rows: Codes, size: int | None) -> Floats:
    """All unit-length `images` along the `size` eigenfaces of some `rows` (None: up to 198), `like_pixels`.

    A PCA of these coordinates gives them back, so one PCA of the pixels serves every method and size.
    """
    return like_pixels(Eigenfaces(size).fit(images[rows], people[rows]).transform(images))


def like_pixels(coordinates: Floats) -> Floats:
    """`coordinates` (n, k), scaled, with a constant last column (n, k + 1), which any PCA ignores.

    Every row then has the same peak, and passes the methods' checks for blank images and other pixel scales.
    """
    return np.column_stack([coordinates / np.abs(coordinates).max(), np.full(len(coordinates), 2.0)])


def errors_by_person(model: Recognizer, features: Floats, faces: FaceSet, split: Split) -> Floats:
    """Enrol the split's gallery in a fitted `model`, and count each person's wrong probes, (people,)."""
    model.set_gallery(features[split.gallery], faces.people[split.gallery])
    truth = true_columns(model.classes_, faces.people[split.probe])
    wrong = 1 - hits(model.match_scores(features[split.probe]), truth)
    people = person_labels(faces.people)
    return np.bincount(people[split.probe], wrong, people.max() + 1).astype(float)


class Tally:
    """The errors of several models over some trials. `count` maps a trial to each model's `errors_by_person`.

    A model is named by a tuple with a value for each of `columns`. Rates are percentages of all probes.
    """

    def __init__(
        self,
        count: Callable[..., dict[tuple[Any, ...], Floats]],
        faces: FaceSet,
        trials: list[Trial],
        columns: list[str],
        *settings: Any,
    ) -> None:
        outcomes = run_tasks(count, faces, [(trial, *settings) for trial in trials], "three sets")
        people = person_labels(faces.people)
        probes = np.bincount(people[np.concatenate([trial.split.probe for trial in trials])])
        self._people = np.flatnonzero(probes)
        self._probes = probes[self._people]
        self._errors = {key: np.sum([each[key] for each in outcomes], 0)[self._people] for key in outcomes[0]}
        self.splits = pd.DataFrame(
            [
                (i, *key, 100 * errors.sum() / len(trials[i].split.probe))
                for i, outcome in enumerate(outcomes)
                for key, errors in outcome.items()
            ],
            columns=["split", *columns, "error"],
        )
        self.errors = pd.DataFrame(
            [
                (*key, *ratio_interval(100 * errors, self._probes, self._people))
                for key, errors in self._errors.items()
            ],
            columns=[*columns, "error", "low", "high"],
        )

    def reduction(self, model: tuple[Any, ...], against: tuple[Any, ...]) -> dict[str, float]:
        """The percentage of errors that `model` removes, with its paired interval and an uncorrected p-value.

        It is NaN if there were no errors to remove.
        """
        removed = self._errors[against] - self._errors[model]
        interval = np.array(ratio_interval(100 * removed, self._errors[against], self._people))
        estimate, low, high = interval if np.isfinite(interval[0]) else np.full(3, np.nan)
        return {
            "reduction": estimate,
            "low": low,
            "high": high,
            "p_value": paired_test(removed, self._people),
        }


def by_task(tables: dict[str, dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Join each task's tables, with a first column `task`."""
    return {
        name: pd.concat({task: own[name] for task, own in tables.items()}, names=["task"])
        .reset_index("task")
        .reset_index(drop=True)
        for name in next(iter(tables.values()))
    }
