"""The one place that reads environment variables."""

from __future__ import annotations

import os
from typing import NamedTuple

import joblib


class Environment(NamedTuple):
    """How long runs are to be made. `odvlab reproduce` passes its options to the notebooks in this way.

    Attributes
    ----------
    jobs : int or None
        ODVLAB_JOBS: the number of processes.
    threads : int
        The cores that all processes together may keep busy, at most OMP_NUM_THREADS.
    checkpoints, scheduler, progress : str or None
        ODVLAB_CHECKPOINTS, a folder; ODVLAB_SCHEDULER, an address; and ODVLAB_PROGRESS, a file.
    in_jupyter : bool
        Whether a Jupyter server started this process.
    """

    jobs: int | None
    threads: int
    checkpoints: str | None
    scheduler: str | None
    progress: str | None
    in_jupyter: bool

    @classmethod
    def read(cls) -> Environment:
        """The variables as they are now."""
        cores = joblib.cpu_count()
        return cls(
            jobs=_count("ODVLAB_JOBS"),
            threads=min(cores, _count("OMP_NUM_THREADS") or cores),
            checkpoints=os.environ.get("ODVLAB_CHECKPOINTS"),
            scheduler=os.environ.get("ODVLAB_SCHEDULER"),
            progress=os.environ.get("ODVLAB_PROGRESS"),
            in_jupyter="JPY_SESSION_NAME" in os.environ,
        )


def _count(variable: str) -> int | None:
    # OpenMP allows a list such as "4,2", whose first entry is the outermost level.
    text = os.environ.get(variable, "").partition(",")[0]
    try:
        return int(text) if text else None
    except ValueError:
        raise ValueError(f"The environment variable {variable} must be a whole number: {text!r}.") from None
