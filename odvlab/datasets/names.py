"""People from the names of folders and files, where no pattern is given."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from odvlab.datasets.catalogue import Catalogue, with_numbers
from odvlab.datasets.faults import Faults, listed
from odvlab.datasets.folders import composed
from odvlab.datasets.patterns import catalogue_by_pattern
from odvlab.datasets.pictures import without_suffix

# As a word of its own, such a name is nobody's, even among people.
_ROLE = re.compile(
    r"""\b((train|test)(ing)?|validation|evaluation|galler(y|ies)|probes?|quer(y|ies)|enrol(l?ment|led)
    |impost[eo]rs?)(data\w*|sets?)?\b""",
    re.VERBOSE,
)
# These also occur in people's names, so they count only if all names have one.
_ROLE_LIKE = re.compile(
    r"""train|test|valid|eval|galler|probe|quer[yi]|enrol|regist|reference|known|holdout
    |\b(val|dev|(day|session|pose|fold|part|set|split|batch|cam|camera)\ \d+)\b""",
    re.VERBOSE,
)
_CAMERA = re.compile(r"img|image|dsc[fn]?|pxl|vid|photo|pic|frame|screenshot", re.IGNORECASE)


def catalogue_by_names(paths: list[str], faults: Faults) -> Catalogue:
    """Take the people from the one level of folders that can name them, or else from the files' names.

    A level that has one name says nothing. One that names roles, such as "train" and "val", becomes the column
    `part`.

    Parameters
    ----------
    paths : list of str
        The pictures.
    faults : Faults
        Collects the files that are not placed or named like the rest.

    Returns
    -------
    Catalogue

    Raises
    ------
    ValueError
        If the names leave a doubt. It offers the patterns that fit them.
    """
    depth = Counter(path.count("/") for path in paths).most_common(1)[0][0]
    usual = [path for path in paths if path.count("/") == depth]
    levels = pd.DataFrame([composed(path).split("/")[:-1] for path in usual], dtype=str)
    varying = [level for _, level in levels.items() if level.nunique() > 1]
    parts = [level for level in varying if all(_ROLE_LIKE.search(_words(name)) for name in set(level))]
    others = [level for level in varying if not any(level is part for part in parts)]
    if len(others) > 1 or len(parts) > 1:
        raise _doubt(f"Cannot tell which folder names the person in {listed(usual, most=2)}.", usual)
    catalogue = Catalogue(pd.DataFrame({"path": usual, "person": others[0]})) if others else _by_stems(usual)
    if catalogue is None:
        folders = (
            f"The folders {listed(parts[0].unique())} look like parts of a set, not people. " if parts else ""
        )
        raise _doubt(
            f"{folders}The names {listed(paths, most=3)} label nobody. To find out who is in new pictures, "
            "fit or load a model and call odvlab.name_pictures(model, paths).",
            paths,
        )
    table = catalogue.table
    if roles := [name for name in table["person"].dropna().unique() if _ROLE.search(_words(name))]:
        leave = _exclusion(roles if others else [f"{role}[_.-]*" for role in roles])
        raise _doubt(f"{listed(roles)}: parts of a set, not people? To leave them out, give {leave}.", usual)
    # No list knows every word for a role, but roles come in twos, and few sets have only two people.
    if others and table["person"].nunique() == 2:
        catalogue.notes.append(
            f"The two folders {' and '.join(table['person'].unique())} were taken for people."
        )
    strays = [path for path in paths if path.count("/") != depth]
    strays += table["path"][table["person"].isna()].tolist()
    faults.add(
        f"Not placed or named like the rest. Move or rename them, or give {_exclusion(strays)}.", strays
    )
    catalogue.table = (table.assign(part=parts[0]) if parts else table).dropna(subset="person")
    return catalogue


def _by_stems(paths: list[str]) -> Catalogue | None:
    """Read names of two parts, after any that all share. A name that does not fit has no person."""
    stems = [without_suffix(composed(path)).rpartition("/")[2] for path in paths]
    for mark in "_.-":
        split = [stem.split(mark) for stem in stems]
        length = Counter(map(len, split)).most_common(1)[0][0]
        usual = [parts for parts in split if len(parts) == length and all(parts)]
        shared = usual[0][:-2] if usual else []
        if length < 2 or 2 * len(usual) <= len(paths) or any(parts[:-2] != shared for parts in usual):
            continue
        people, conditions = ({parts[position] for parts in usual} for position in (-2, -1))
        # A camera's names, such as IMG_20240101_120000, have two parts too. Their second never recurs.
        counted_up = len(conditions) == len(usual) and (
            shared or all(re.fullmatch(r"\d{6,}", name) for name in people)
        )
        if len(people) == len(usual) or counted_up or any(map(_CAMERA.fullmatch, [*shared, *people])):
            continue
        # A person's name alone is a picture of theirs with no condition.
        rests = [parts[length - 2 :] if parts[: length - 2] == shared else [] for parts in split]
        rows = [[*rest, ""][:2] if 0 < len(rest) <= 2 and rest[0] in people else [None, ""] for rest in rests]
        table = pd.DataFrame(rows, columns=["person", "condition"]).assign(path=paths)
        return Catalogue(
            with_numbers(table), [f"Names were read as {mark.join([*shared, '{person}', '{condition}'])}."]
        )
    return None


def _words(name: str) -> str:
    """A name in lower case with a space between its words: "TrainSet_2" is "train set 2"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)).lower()


def _exclusion(names: Iterable[str]) -> str:
    return f"exclude={list(names)[:100]!r}"


def _doubt(cause: str, paths: list[str]) -> ValueError:
    """An error that offers each pattern which finds people in all these paths."""
    pieces = re.split(r"([/_. -]+)", without_suffix(paths[0]))
    blank = [piece if position % 2 else "*" for position, piece in enumerate(pieces)]
    patterns = ["{person}" + "/*" * level for level in range(paths[0].count("/"), 0, -1)]
    name = blank[max((at + 1 for at, piece in enumerate(blank) if "/" in piece), default=0) :]
    patterns += ["".join([*name[:at], "{person}", *name[at + 1 :]]) for at in range(0, len(name), 2)]
    patterns += [f"{{person*}}{name[-2]}{{shot}}" if len(name) > 1 else "{person}{condition}"]
    offers: dict[tuple[str, ...], str] = {}
    for pattern in patterns:
        people = tuple(catalogue_by_pattern(paths, pattern, Faults()).table["person"])
        if len(people) == len(paths) > len(set(people)) > 1:
            offers.setdefault(
                people, f'\n    pattern="{pattern}" if the people are {listed(dict.fromkeys(people), 3)}'
            )
    remedy = "To say who is who, put each person in a folder, or give a manifest or a pattern"
    return ValueError(f"{cause} {remedy}{':' if offers else '.'}{''.join(offers.values())}")
