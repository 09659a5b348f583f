"""The `odvlab` command."""

import argparse
import io
import signal
import sys
from importlib import import_module
from importlib.metadata import version

_COMMANDS = {
    "reproduce": "run the notebooks and write a report",
    "compare": "compare methods on your own faces",
    "name": "say who is in some pictures, by a saved model",
    "record": "in a checkout: rewrite data/recorded and the notebooks' outputs",
    "check": "in a checkout: recompute one split of each recorded experiment, and fail on drift",
}


def main(argv: list[str] | None = None) -> None:
    """Run the command with the arguments `argv`, by default those of the process."""
    argv = sys.argv[1:] if argv is None else argv
    # A name that the output's encoding lacks, such as Łukasz in cp1252, must not stop the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="odvlab", description="Two face-recognition papers, reproduced.")
    parser.add_argument("--version", action="version", version=version("odvlab"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Each command imports a second's worth of libraries, so only the chosen one is loaded.
        if argv[:1] == [name]:
            module = import_module(f"odvlab.commands.{name}")
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    # Unwinding, where Python would just die, stops the workers and removes half-written files.
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        module.run(arguments)
    except (ValueError, OSError, MemoryError, ImportError) as error:
        sys.exit(f"odvlab {arguments.command}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, previous)
