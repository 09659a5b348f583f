"""`odvlab name`: who is in some pictures, by a saved model."""

import argparse

from odvlab.methods.saving import load_model
from odvlab.naming import name_pictures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments to its `parser`."""
    parser.add_argument("model", help="a file from odvlab.save_model(model, path, faces)")
    parser.add_argument("pictures", nargs="+", help="picture files, or folders of them")


def run(arguments: argparse.Namespace) -> None:
    """Print a line for each picture."""
    table = name_pictures(load_model(arguments.model), arguments.pictures)
    print(table.astype(object).where(table.notna(), "-").to_string(index=False))
