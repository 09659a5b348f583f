"""`odvlab name`: who is in some pictures, by a saved model."""

import argparse

from odvlab.methods.saving import load_model
from odvlab.naming import name_pictures

_EYES: dict[str | None, str | bool] = {None: True, "opencv": "opencv", "ignore": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to its `parser`."""
    parser.add_argument("model", help="a file from odvlab.save_model(model, path, faces)")
    parser.add_argument("pictures", nargs="+", help="picture files, or folders of them")
    parser.add_argument(
        "--eyes",
        choices=["opencv", "ignore"],
        help="find them with OpenCV, or only resize the pictures (default: as for the known faces)",
    )


def run(arguments: argparse.Namespace) -> None:
    """Print a line for each picture."""
    table = name_pictures(load_model(arguments.model), arguments.pictures, eyes=_EYES[arguments.eyes])
    scores = table["score"].map("{:z.3f}".format, na_action="ignore")
    rows = [list(table), *table.assign(score=scores).astype(object).where(table.notna(), "-").to_numpy(str)]
    # pandas would align the text to the right, and so pad every line to the longest note.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
