"""Run the benchmarks, and print each ratio as a row of a Markdown table."""

import argparse
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.timing import Ratio

TOPICS = (
    "odv",
    "baselines",
    "apca",
    "warped",
    "patches",
    "evaluating",
    "study",
    "deciding",
    "loading",
    "rendering",
    "interfaces",
)
# These take many minutes, so they run only when named.
LONG_TOPICS = ("scale", "tenfold")


def row(ratio: Ratio) -> str:
    gain = ratio.reference / ratio.ours
    target = (
        ""
        if ratio.target is None
        else f"{ratio.target:.3g} {'met' if gain >= ratio.target else '**missed**'}"
    )
    costs = [f"{_three_digits(cost)} {ratio.unit}" for cost in (ratio.ours, ratio.reference)]
    return f"| {' | '.join([ratio.work, ratio.data, ratio.against, *costs, _three_digits(gain), target])} |"


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS + LONG_TOPICS)}")
    parser.add_argument("--data", type=Path, help="the folder that holds feret, pie and ar")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Audit of")
    if unknown := set(arguments.topics) - {*TOPICS, *LONG_TOPICS}:
        parser.error(f"no benchmark {sorted(unknown)}")
    for topic in arguments.topics or TOPICS:
        print(
            f"\n### {topic}\n\n| Work | Data | Against | Ours | Theirs | Theirs / ours | Target |\n{'|---' * 7}|"
        )
        for ratio in import_module(f"benchmarks.{topic}").run(arguments.data):
            print(row(ratio), flush=True)


if __name__ == "__main__":
    main()
