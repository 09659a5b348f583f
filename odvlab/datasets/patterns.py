"""People and conditions from the names of files and folders."""

import posixpath
import re
from collections import Counter

import pandas as pd

from odvlab.datasets.catalogue import Catalogue, with_numbers
from odvlab.datasets.faults import Faults, listed
from odvlab.datasets.folders import composed
from odvlab.datasets.pictures import without_suffix

_FIELD = re.compile(r"\{([^\W\d]\w*)(\*?)\}")
_FLAT_PATTERNS = ("{person}_{condition}", "{person}.{condition}", "{person}-{condition}")
_PART = re.compile(
    r"(train|test)(ing)?|val(id|idation)?|gallery|probes?|query|(day|session|pose|fold)[ _-]?\d+",
    re.IGNORECASE,
)


def catalogue_by_pattern(paths: list[str], pattern: str, faults: Faults) -> Catalogue:
    """Read people and conditions from the end of each path, extension aside.

    Parameters
    ----------
    paths : list of str
        The pictures.
    pattern : str
        Fields and the text between them, such as "{person}_{condition}". "*" skips any text.
    faults : Faults
        Collects the paths that do not fit.

    Returns
    -------
    Catalogue
    """
    expression = _compile(pattern)
    matches = {path: _match(expression, path) for path in paths}
    faults.add(
        f"Names that do not fit {pattern}. Exclude them, or change the pattern: "
        "* skips any text, and a field written {person*} may contain the separator.",
        (path for path, match in matches.items() if not match),
    )
    rows = [{"path": path, **match.groupdict()} for path, match in matches.items() if match]
    return Catalogue(with_numbers(pd.DataFrame(rows, columns=["path", *expression.groupindex], dtype=str)))


def catalogue_without_pattern(paths: list[str], faults: Faults) -> Catalogue:
    """Read a folder for each person, or flat names of two parts. Anything else needs a pattern.

    Parameters
    ----------
    paths : list of str
        The pictures.
    faults : Faults
        Collects the files outside any person's folder.

    Returns
    -------
    Catalogue
    """
    depth = Counter(path.count("/") for path in paths).most_common(1)[0][0]
    usual = [path for path in paths if path.count("/") == depth]
    folders = {posixpath.dirname(path) for path in usual}
    if len(folders) > 1:
        if len({posixpath.dirname(folder) for folder in folders}) > 1:
            raise ValueError(
                f"Cannot tell which folder names the person in {listed(usual, most=2)}. "
                'Give a pattern, such as "{person}/{day}/*" or "{part}/{person}/*".'
            )
        if all(_PART.fullmatch(posixpath.basename(folder)) for folder in folders):
            raise ValueError(
                f"The folders {listed(sorted(folders))} look like parts of a set, not people. "
                'Give a pattern, such as "{part}/{person}_*", or "{person}/*" if they are people.'
            )
        strays = (path for path in paths if path.count("/") != depth)
        faults.add("Not directly in a person's folder. Move or exclude them, or give a pattern.", strays)
        return catalogue_by_pattern(usual, "{person}/*", faults)
    for pattern in _FLAT_PATTERNS if len(usual) == len(paths) else ():
        misfits = Faults()
        catalogue = catalogue_by_pattern(paths, pattern, misfits)
        # IMG_1 and IMG_2 fit too, but name nobody.
        if not misfits and 1 < catalogue.table["person"].nunique() < len(paths):
            return Catalogue(catalogue.table, [f"Names were read as {pattern}."])
    raise ValueError(
        f"load_faces reads labelled faces, and the names {listed(paths, most=3)} label nobody. "
        "To find out who is in new pictures, fit or load a model and call model.name_pictures(paths). "
        "To label them, put two or more people in a folder each, or give a pattern or a manifest."
    )


def _match(expression: re.Pattern[str], path: str) -> re.Match[str] | None:
    return expression.search(without_suffix(composed(path)))


def _compile(pattern: str) -> re.Pattern[str]:
    parts = _FIELD.split(without_suffix(composed(pattern)))
    texts, fields, stars = parts[::3], parts[1::3], parts[2::3]
    if "person" not in fields or "path" in fields or re.search("[{}]", "".join(texts)):
        raise ValueError(
            f"The pattern {pattern} must hold {{person}}, and may hold other one-word fields but {{path}}, "
            'as in "{person}_{condition}".'
        )
    # A field stops at a separator, so that a name can be read in one way only.
    separators = re.escape("".join(mark for mark in "".join(texts[1:-1]) if not mark.isalnum()))
    literals = [re.escape(text).replace(r"\*", "[^/]*") for text in texts]
    expression = literals[0]
    for position, (field, star) in enumerate(zip(fields, stars, strict=True)):
        repeated = field in fields[:position]
        expression += f"(?P={field})" if repeated else f"(?P<{field}>[^/{'' if star else separators}]+?)"
        expression += literals[position + 1]
    return re.compile(f"(?:^|/){expression}$")
