"""Where one run of `odvlab compare` keeps its checkpoints and its results, apart from any other run's."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from odvlab.files import OutputFolder

_DEFAULT_HOME = Path("results/compare")
_RUN = ".odvlab-run"


class Destination:
    """The folder of one run.

    By default that is ``results/compare/<name>``. If another run's results are there, a hash of this run is
    added to the name. If ``results`` would lie inside an input, it moves up to lie beside it.

    Parameters
    ----------
    chosen : Path or None
        The folder that the user asked for. Any run may replace odvlab's files in it.
    inputs : list of Path
        Nothing is written inside these.
    name : str
    run : str
        A hash of the data and the options, so the same whenever a command is repeated.
    """

    def __init__(self, chosen: Path | None, inputs: Sequence[Path], name: str, run: str) -> None:
        self._chosen, self._inputs, self._name, self._run = chosen, inputs, name, run
        self._home = OutputFolder(chosen, inputs).path if chosen else _default_home(inputs)

    def folder(self) -> OutputFolder:
        """The folder as things stand. Until `write`, another run may still take the default name."""
        if self._chosen:
            return OutputFolder(self._home, self._inputs)
        plain, hashed = self._home / self._name, self._home / f"{self._name}-{self._run}"
        is_ours = (plain / _RUN).is_file() and (plain / _RUN).read_bytes() == self._run.encode()
        is_free = not os.path.lexists(plain) and not hashed.exists()
        return OutputFolder(plain if is_ours or is_free else hashed, self._inputs)

    def write(self, files: Mapping[str, str | bytes], stale: Sequence[str]) -> Path:
        """Write the results, as `OutputFolder.write_all` does, and return their folder."""
        folder = self.folder()
        if not self._chosen and not (folder.path / _RUN).exists():
            try:
                folder.path.mkdir(parents=True)  # Of two runs that end at once, only one succeeds.
            except FileExistsError:
                folder = OutputFolder(self._home / f"{self._name}-{self._run}", self._inputs)
        folder.write_all({**files, _RUN: self._run}, stale)
        return folder.path

    @contextmanager
    def checkpoints(self) -> Iterator[Path]:
        """A hidden folder for this run's checkpoints. They are deleted unless the block raises."""
        folder = self._home / f".odvlab-checkpoints-{self._run}"
        folder.mkdir(parents=True, exist_ok=True)
        # While this file is there, a twin of this run that ends first cannot remove the folder.
        with tempfile.NamedTemporaryFile(dir=folder, prefix="running-"):
            yield folder
        for path in folder.glob("*.checkpoint"):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def _default_home(inputs: Sequence[Path]) -> Path:
    for levels in range(len(Path.cwd().parts)):
        try:
            return OutputFolder(Path(*[".."] * levels, _DEFAULT_HOME), inputs).path
        except ValueError:
            continue  # It lies inside an input.
        except OSError as error:
            raise OSError(f"{error} Choose a folder with --output.") from error
    raise ValueError("Every folder above this one is part of the input. Choose another with --output.")
