"""Writing files without losing any: whole or not at all, and never over a user's own."""

import hashlib
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

LEDGER = ".odvlab-files"
_LOCK_SECONDS = 120


@contextmanager
def replacing(path: str | Path, private: bool = False) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` when the block ends without an error.

    Until then `path` is untouched, so a full disk or an interruption leaves the old file whole.

    Parameters
    ----------
    path : str or Path
        The file to write, in a folder that exists. A link is followed.
    private : bool
        Whether only its owner may read the file. Otherwise it keeps the permissions of the file that it
        replaces, or gets those of any new file.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with replacing(f"{folder}/note.txt") as file:
    ...         _ = file.write(b"whole")
    ...     Path(folder, "note.txt").read_text()
    'whole'
    """
    path = Path(path).expanduser()
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {path.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"Cannot save to {path}: it is a folder or a device.")
    aside = target.with_name(f".odvlab-{secrets.token_hex(8)}")
    try:
        aside.touch(0o600 if private else 0o666, exist_ok=False)
        with aside.open("wb") as file:
            if target.exists() and not private:
                aside.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)


class OutputFolder:
    """A folder in which odvlab replaces and deletes only what it wrote itself.

    The hidden file ``.odvlab-files``, an SQLite database, holds the name and SHA-256 of each file written.
    Any other file is the user's, and so is one that has been edited since. Nothing is created before the
    first write. Several processes may write to one folder at once: they take turns.

    Parameters
    ----------
    folder : str or Path
        Where to write.
    inputs : iterable of str or Path
        The files and folders that the run reads. Nothing is written over or inside them, nor inside a
        folder that they link to. Names that are not on the disk, such as "orl", are ignored.

    Attributes
    ----------
    path : Path
        The folder.

    Raises
    ------
    ValueError
        If the folder lies inside an input.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     output = OutputFolder(folder)
    ...     output.check(["tables/summary.md"])  # Before the work, so that none is wasted.
    ...     path = output.write("tables/summary.md", "ours")
    ...     before = output.written()
    ...     _ = path.write_text("edited")
    ...     before, output.written()
    (['tables/summary.md'], [])
    """

    def __init__(self, folder: str | Path, inputs: Iterable[str | Path] = ()) -> None:
        self.path = Path(folder).expanduser()
        self._inputs = _places_within(inputs)
        self._check_place(self.path / LEDGER, self.path)

    def check(self, names: Iterable[str | Path]) -> None:
        """Raise unless each of `names`, which are relative to the folder, may be written.

        Raises
        ------
        FileExistsError
            If that would replace a file of the user's.
        ValueError
            If a name leads into an input, or out of the folder.
        """
        self._check(map(_relative, names), self.written())

    def written(self) -> list[str]:
        """The sorted names of the files that odvlab wrote here and that are still as it wrote them."""
        if not (self.path / LEDGER).exists():
            return []
        with self._ledger() as ledger:
            return self._unchanged(ledger)

    def write(self, name: str | Path, content: str | bytes) -> Path:
        """Write one file, and return its path. Text is written as UTF-8. It raises as `check` does."""
        return self.write_all({name: content})[0]

    def write_all(
        self, files: Mapping[str, str | bytes] | Mapping[str | Path, str | bytes], stale: Iterable[str] = ()
    ) -> list[Path]:
        """Write files that belong together, so that another run's files never mix with them.

        If one is refused or does not fit on the disk, none is written.

        Parameters
        ----------
        files : dict
            Each file's name, relative to the folder, and its text or bytes.
        stale : iterable of str
            Names that an earlier run may have left. Those not among `files` are deleted, as by `remove`.

        Returns
        -------
        list of Path
            The paths of `files`.
        """
        contents = {
            _relative(name): content.encode(errors="backslashreplace")
            if isinstance(content, str)
            else content
            for name, content in files.items()
        }
        for name in contents:
            self._check_place(self.path / name, self.path / name)
        if not (self.path / LEDGER).exists():
            self.check(contents)  # A refusal then leaves not even a ledger.
        self.path.mkdir(parents=True, exist_ok=True)
        # The ledger comes first, so that a run which is killed halfway leaves no file that it lacks.
        with self._ledger() as ledger:
            digests = [(name, hashlib.sha256(content).hexdigest()) for name, content in contents.items()]
            ledger.executemany("INSERT OR IGNORE INTO files VALUES (?, ?)", digests)
        with self._ledger() as ledger:
            stale = set(map(_relative, stale)) - set(contents)
            ours = self._unchanged(ledger, among={*contents, *stale})
            self._check(contents, ours)
            with ExitStack() as opened:
                for name, content in contents.items():
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    file = opened.enter_context(replacing(self.path / name))
                    file.write(content)
                    file.flush()
            for name in stale.intersection(ours):
                if self._input_around(self.path / name) is None:
                    (self.path / name).unlink()
        return [self.path / name for name in contents]

    def remove(self, names: Iterable[str]) -> None:
        """Delete those of `names` that odvlab wrote and nobody has edited. The others stay."""
        if (self.path / LEDGER).exists():
            self.write_all({}, stale=names)

    def _check(self, names: Iterable[str], ours: list[str]) -> None:
        theirs = []
        for name in names:
            self._check_place(self.path / name, self.path / name)
            if os.path.lexists(self.path / name) and name not in ours:
                theirs.append(name)
        if theirs:
            raise FileExistsError(
                f"Will not replace {', '.join(theirs)} in {self.path}: odvlab has no record of writing them, "
                "or they were edited since. Move them, or choose another folder."
            )

    def _check_place(self, file: Path, shown: Path) -> None:
        if (source := self._input_around(file)) is not None:
            raise ValueError(
                f"Will not write to {shown}: it is part of the input {source}. Choose a folder outside it."
            )
        nearest = next(parent for parent in file.absolute().parents if parent.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(f"Cannot write to {shown}: {nearest} is a file, not a folder.")
        if not os.access(nearest, os.W_OK):
            raise PermissionError(f"Cannot write to {shown}: {nearest} is read-only.")

    def _input_around(self, path: Path) -> Path | None:
        path = path.resolve()
        places = (_identity(place) for place in (path, *path.parents) if place.exists())
        return next((self._inputs[place] for place in places if place in self._inputs), None)

    def _unchanged(self, ledger: sqlite3.Connection, among: set[str] | None = None) -> list[str]:
        known = set(ledger.execute("SELECT name, sha256 FROM files"))
        paths = {name: self.path / name for name, _ in known if among is None or name in among}
        return sorted(
            name
            for name, path in paths.items()
            if path.is_file()
            and not path.is_symlink()
            and (name, hashlib.sha256(path.read_bytes()).hexdigest()) in known
        )

    @contextmanager
    def _ledger(self) -> Iterator[sqlite3.Connection]:
        """The ledger, locked. SQLite's lock works on every system, and ends with the process that holds it."""
        try:
            with closing(sqlite3.connect(self.path / LEDGER, timeout=_LOCK_SECONDS)) as ledger, ledger:
                ledger.execute("BEGIN IMMEDIATE")
                ledger.execute("CREATE TABLE IF NOT EXISTS files (name, sha256, UNIQUE (name, sha256))")
                yield ledger
        except sqlite3.Error as error:
            raise OSError(f"Cannot use {self.path / LEDGER}, the list of odvlab's files: {error}.") from error


def _relative(name: str | Path) -> str:
    if Path(name).anchor or ".." in Path(name).parts:
        raise ValueError(f"{name} leads out of the output folder.")
    return Path(name).as_posix()


def _identity(path: Path) -> tuple[int, int]:
    """The same for every spelling of a path: through links, and in either case where the disk ignores it."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _places_within(inputs: Iterable[str | Path]) -> dict[tuple[int, int], Path]:
    """The identity of each input and of each folder that can be reached from it, with that input."""
    places: dict[tuple[int, int], Path] = {}
    for source in (Path(source).expanduser() for source in inputs):
        waiting = [source] if source.exists() else []
        while waiting:
            place = waiting.pop()
            if _identity(place) not in places:
                places[_identity(place)] = source
                _, folders, _ = next(os.walk(place), ("", [], []))
                waiting += [place / name for name in folders if not name.startswith(".")]
    return places
