"""The ODV paper's future work on occlusion: covered probes against a gallery that shows no covering."""

from copy import copy

import numpy as np
import pandas as pd

from odvlab.datasets.faceset import FaceSet
from odvlab.evaluation.protocols import Split
from odvlab.evaluation.running import run_tasks
from odvlab.experiments.warped_protocols import error_rates, misses, scarce_splits
from odvlab.linalg import Floats
from odvlab.methods.gradients.warped import WarpedODV
from odvlab.methods.odv.estimator import ODV
from odvlab.methods.regression import CRC

# From and to which share of the height a black band reaches.
BANDS = {"none": (0.0, 0.0), "band on the eyes": (0.25, 0.55), "band on the mouth": (0.6, 1.0)}

_PAINTED_PROBES = 150
_MAP_SIDE = 16


def occlusion_trust(
    faces: FaceSet, *, seed: int = 0, max_splits: int | None = None
) -> dict[str, pd.DataFrame]:
    """AR enrols its first day's uncovered images. Any other set enrols three, and its probes get `BANDS`.

    There is one split, whatever `max_splits` says.

    Returns:
        splits: The `error` in percent, with `low` and `high`, for each `method` and `occlusion`.
        maps: The mean `trust` of each `row` and `column` of a 16 x 16 grid, for each `occlusion`.
    """
    return run_tasks(_cover_and_probe, faces, [(seed,)], "occlusion")[0]


def with_band(images: Floats, band: str) -> Floats:
    """A copy of `images` (n, h, w) with one of `BANDS` painted across."""
    top, bottom = (round(share * images.shape[1]) for share in BANDS[band])
    covered = images.copy()
    covered[:, top:bottom] = 0
    return covered


def _cover_and_probe(faces: FaceSet, seed: int) -> dict[str, pd.DataFrame]:
    if faces.name == "ar":
        kind, day = faces.meta["occlusion"].to_numpy(), faces.meta["day"].to_numpy()
        gallery = np.flatnonzero((kind == "none") & (day == 1))
        groups = {
            f"{name}, day {when}": np.flatnonzero((kind == name) & (day == when))
            for when, names in ((1, ["sunglasses", "scarf"]), (2, ["none", "sunglasses", "scarf"]))
            for name in names
        }
        probes = {name: (chosen, faces.pictures[chosen]) for name, chosen in groups.items()}
    else:
        _, gallery, chosen, _ = scarce_splits(faces, 1, seed, _PAINTED_PROBES)[0]
        probes = {band: (chosen, with_band(faces.pictures[chosen], band)) for band in BANDS}

    enrolled = faces.images[gallery], faces.people[gallery]
    warped = WarpedODV().fit(*enrolled)
    models = {
        "WarpedODV": warped,
        "parts averaged": copy(warped).set_params(sharpness=0),
        "ODV": ODV().fit(*enrolled),
        "CRC": CRC().fit(*enrolled),
    }
    outcomes, maps = [], []
    row, column = np.divmod(np.arange(_MAP_SIDE**2), _MAP_SIDE)
    for occlusion, (chosen, images) in probes.items():
        for name, model in models.items():
            found = misses(model.match_scores(images), faces, Split(gallery, gallery, chosen, occlusion))
            outcomes.append(found.assign(split=0, occlusion=occlusion, method=name))
        trust = warped.trust_maps(images).mean(axis=0)
        trust = trust.reshape(_MAP_SIDE, len(trust) // _MAP_SIDE, _MAP_SIDE, -1).mean(axis=(1, 3))
        maps.append(
            pd.DataFrame({"occlusion": occlusion, "row": row, "column": column, "trust": trust.ravel()})
        )
    return {
        "splits": error_rates(pd.concat(outcomes), ["split", "occlusion", "method"]),
        "maps": pd.concat(maps, ignore_index=True),
    }
