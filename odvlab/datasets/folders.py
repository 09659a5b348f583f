"""The files of a folder, a zip or a tar archive, behind one interface."""

import bz2
import gzip
import io
import lzma
import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from odvlab.datasets.faults import Fault
from odvlab.files import LEDGER

MAX_FILE_BYTES = 256_000_000
MAX_UNPACKED_BYTES = 16_000_000_000

#: The ending of a file that is compressed on its own.
COMPRESSED = re.compile(r"\.(bz2|gz|xz|z)$", re.IGNORECASE)

_UNPACKERS: dict[str, Any] = {"bz2": bz2.open, "gz": gzip.open, "xz": lzma.open}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_SYSTEM = re.compile(
    r"""(^|/)( \.[^/]* | ~\$[^/]* | [^/]*~ | [^/]*-checkpoint\.[^/]* | Icon\r | thumbs\.db | desktop\.ini
    | __MACOSX | __pycache__ | @eaDir | \$RECYCLE\.BIN | System\ Volume\ Information | lost\+found )(/|$)""",
    re.IGNORECASE | re.VERBOSE,
)
_MISSING = (
    "No such file. Paths start from the manifest's folder, and case matters. Correct or remove the rows."
)


class Folder(Protocol):
    """Files that can be listed and read, wherever they are stored."""

    def names(self) -> list[str]:
        """List the files, without system files and without the folders that hold odvlab's own results.

        Returns
        -------
        list of str
            Paths with forward slashes, in natural order: "2" comes before "10".
        """

    def read(self, name: str) -> bytes:
        """Read one file.

        Parameters
        ----------
        name : str
            Its path within the folder.

        Returns
        -------
        bytes
            Its content, unpacked if it ends in ".bz2", ".gz" or ".xz".

        Raises
        ------
        Fault
            If it is missing, damaged or too large.
        """


class DiskFolder:
    """The files in a folder on the disk and in its subfolders.

    Parameters
    ----------
    root : Path
        The folder.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        """The paths of all files but system files and odvlab's own results, in natural order."""
        return _in_order(self._walk("", {self.root.resolve()}))

    def _walk(self, prefix: str, parents: set[Path]) -> Iterator[str]:
        for entry in os.scandir(self.root / prefix):
            if not entry.is_dir():
                yield prefix + entry.name
            elif _SYSTEM.search(entry.name) or os.path.lexists(Path(entry, LEDGER)):
                continue
            # Linked folders are followed, unless they lead in a circle.
            elif (target := Path(entry).resolve()) not in parents:
                yield from self._walk(f"{prefix}{entry.name}/", parents | {target})

    def read(self, name: str) -> bytes:
        """The content of the file at the path `name`, or a `Fault` if it cannot be read."""
        # macOS and other systems spell an accent in different ways.
        for spelling in (name, composed(name), unicodedata.normalize("NFD", name)):
            if (path := self.root / spelling).is_file():
                _check_length(path.stat().st_size)
                try:
                    return _unpacked(name, path.read_bytes())
                except OSError as error:
                    raise Fault(f"{error.strerror}. Make them readable, or exclude them.") from error
        raise Fault(_MISSING)


class ZipFolder:
    """The files in a zip.

    Parameters
    ----------
    archive : ZipFile
        The open zip, as `open_zip` gives it.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        files = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
        self.entries = {_plain(entry.filename): entry for entry in files}
        if len(self.entries) < len(files):
            raise ValueError("The archive holds several files of one name. Unpack and mend it.")

    def names(self) -> list[str]:
        """The paths of all files but system files and odvlab's own results, in natural order."""
        top = posixpath.commonpath([f"/{name}" for name in self.entries] or ["/"]).lstrip("/")
        ledgers = [name for name in self.entries if name.endswith(f"/{LEDGER}") and name != f"{top}/{LEDGER}"]
        results = tuple(name.removesuffix(LEDGER) for name in ledgers)
        return _in_order(name for name in self.entries if not name.startswith(results))

    def read(self, name: str) -> bytes:
        """The content of the file at the path `name`, or a `Fault` if it cannot be read."""
        if not (entry := self.entries.get(_plain(name))):
            raise Fault(_MISSING)
        _check_length(entry.file_size)
        try:
            with self.archive.open(entry) as file:
                return _unpacked(name, file.read(entry.file_size))
        except (*_DAMAGE, zipfile.BadZipFile, RuntimeError) as error:
            raise Fault("Damaged or encrypted in the zip. Unpack it, and load the folder.") from error


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip for a ``with`` block.

    Parameters
    ----------
    path : Path
        A .zip or .npz file.

    Yields
    ------
    ZipFile

    Raises
    ------
    ValueError
        If it is damaged, or unpacks to over 16 GB.
    """
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise ValueError(f"The names in {path} are not UTF-8. Unpack it, and load the folder.") from error
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is cut short, or not a {path.suffix} file. Get a whole copy.") from error
    with archive:
        check_unpacked_size(sum(entry.file_size for entry in archive.infolist()), path)
        yield archive


@contextmanager
def open_tar(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a tar archive, compressed or not, as a temporary zip: a tar is quick to read only in its own order.

    Parameters
    ----------
    path : Path

    Yields
    ------
    ZipFile

    Raises
    ------
    ValueError
        If it is damaged, or unpacks to over 16 GB.
    """
    with tempfile.TemporaryFile() as scratch, zipfile.ZipFile(scratch, "w") as archive:
        try:
            with tarfile.open(path, errors="replace") as tar:
                for member in tar:
                    check_unpacked_size(scratch.tell() + member.size, path)
                    if source := tar.extractfile(member):
                        with archive.open(member.name, "w", force_zip64=True) as target:
                            shutil.copyfileobj(source, target)
                # tarfile takes a missing header for the end. Reading on also tests the checksum.
                stream: Any = tar.fileobj
                stream.seek(tar.offset)
                if set(stream.read(MAX_FILE_BYTES // 100)) != {0}:
                    raise EOFError("it has no end mark")
        except (*_DAMAGE, tarfile.TarError, KeyError, RecursionError) as error:
            raise ValueError(
                f"{path} is cut short, has a broken link, or cannot be unpacked here ({error}). "
                "Get a whole copy, or unpack it and load the folder."
            ) from error
        yield archive


def check_unpacked_size(size: float, path: Path) -> None:
    """Raise a ValueError if a file unpacks to over 16 GB.

    Parameters
    ----------
    size : float
        Its unpacked size in bytes.
    path : Path
        The file, for the message.
    """
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"{path} unpacks to {size / 1e9:.0f} GB, over the limit of {MAX_UNPACKED_BYTES / 1e9:.0f} GB. "
            "Use fewer or smaller images."
        )


def composed(text: str) -> str:
    """Give each accent one spelling, so that equal names compare equal.

    Parameters
    ----------
    text : str
        Any text.

    Returns
    -------
    str
        The text in Unicode's form NFC.
    """
    return unicodedata.normalize("NFC", text)


def _plain(name: str) -> str:
    return posixpath.normpath(composed(name).replace("\\", "/")).lstrip("/")


def _in_order(names: Iterable[str]) -> list[str]:
    def natural(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), composed(name)), name

    return sorted((name for name in names if not _SYSTEM.search(name)), key=natural)


def _unpacked(name: str, data: bytes) -> bytes:
    if not (ending := COMPRESSED.search(name.lower())):
        return data
    if ending[1] not in _UNPACKERS:
        raise Fault('Packed by Unix compress. In their folder, run: find . -iname "*.Z" -exec gzip -d {} +')
    try:
        data = _UNPACKERS[ending[1]](io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except _DAMAGE as error:
        raise Fault(f"Cut short or damaged {ending[0]} files. Replace or exclude them.") from error
    _check_length(len(data))
    return data


def _check_length(length: int) -> None:
    if length > MAX_FILE_BYTES:
        raise Fault(f"Over the limit of {MAX_FILE_BYTES // 10**6} MB a file. Shrink or exclude them.")
