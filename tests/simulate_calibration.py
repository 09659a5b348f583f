"""The false-accept rate that `calibrate` achieves on a database, and its cost in rejected genuine probes.

    python tests/simulate_calibration.py FACES ENROLLED STRANGERS IMAGES_EACH

Five methods enrol ENROLLED random people, with half of their images and at most 7. Each draw calibrates at 1% on
some of the other people, and measures on the rest. All figures are percentages.
"""

import sys

import numpy as np
import pandas as pd

import odvlab
from odvlab.methods.calibration import impostor_threshold

RATE, GALLERIES, DRAWS = 0.01, 3, 200
METHODS = [odvlab.ODV(), odvlab.Eigenfaces(), odvlab.Fisherfaces(), odvlab.LRC(), odvlab.WarpedODV((1, 2))]


def thresholds(scores, people):
    return {
        "plain quantile": np.sort(scores, axis=None)[-int(RATE * (scores.size + 1))],
        "no names": impostor_threshold(scores, RATE),
        "names": impostor_threshold(scores, RATE, np.unique(people, return_inverse=True)[1]),
    }


def some_images(people, chosen, count, random):
    return np.concatenate([random.permutation(np.flatnonzero(people == one))[:count] for one in chosen])


def outcomes(faces, enrolled, strangers, each):
    people, random = np.unique(faces.people, return_inverse=True)[1], np.random.default_rng(0)
    for _ in range(GALLERIES):
        known, others = np.split(random.permutation(people.max() + 1), [enrolled])
        gallery = some_images(people, known, min(7, (np.bincount(people).min() + 1) // 2), random)
        genuine = np.setdiff1d(np.flatnonzero(np.isin(people, known)), gallery)
        for method in METHODS:
            scores = method.fit(faces.images[gallery], people[gallery]).match_scores(faces.images)
            own = scores[genuine, np.searchsorted(method.classes_, people[genuine])]
            best = scores.max(axis=1, keepdims=True)
            tasks = {
                "verify": (scores, own),
                "identify": (best, np.where(own == best[genuine, 0], own, -np.inf)),
            }
            for _ in range(DRAWS):
                given, new = np.split(random.permutation(others), [strangers])
                images, is_new = some_images(people, given, each, random), np.isin(people, new)
                for task, (claims, right) in tasks.items():
                    for rule, threshold in thresholds(claims[images], people[images]).items():
                        accepted, rejected = np.mean(claims[is_new] > threshold), np.mean(right <= threshold)
                        yield task, rule, type(method).__name__, 100 * accepted, 100 * rejected


if __name__ == "__main__":
    faces = odvlab.load_faces(sys.argv[1])
    faces = faces.resized(*(side // 2 for side in faces.images.shape[1:]))
    columns = ["task", "rule", "method", "accepted", "rejected"]
    table = pd.DataFrame(outcomes(faces, *map(int, sys.argv[2:])), columns=columns)
    by_method = table.groupby(columns[:3], sort=False).mean().groupby(columns[:2], sort=False)
    print(by_method.agg({"accepted": ["mean", "max"], "rejected": "mean"}).round(2))
