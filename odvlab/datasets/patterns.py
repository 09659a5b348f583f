"""People and conditions from paths, by a pattern such as "{person}_{condition}"."""

import re

import pandas as pd

from odvlab.datasets.catalogue import Catalogue, with_numbers
from odvlab.datasets.faults import Faults
from odvlab.datasets.folders import composed
from odvlab.datasets.pictures import without_suffix

_FIELD = re.compile(r"\{([^\W\d]\w*)(\*|:[1-9]\d?|)\}")
_TOKEN = re.compile(r"(\{[^{}]*\}|\*)")
# Between a digit, a letter and any other mark.
_CHANGE_OF_KIND = r"(?<=[^/])(?:\b|(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?<=_)|(?=_))(?=[^/])"


def catalogue_by_pattern(paths: list[str], pattern: str, faults: Faults) -> Catalogue:
    """Read people and conditions from the end of each path, extension aside.

    Parameters
    ----------
    paths : list of str
        The pictures.
    pattern : str
        Fields and the text between them, such as "{person}_{condition}". "*" skips any text.
    faults : Faults
        Collects the paths that do not fit, or fit in two ways.

    Returns
    -------
    Catalogue
    """
    shortest, longest = _compile(pattern, longest=False), _compile(pattern, longest=True)
    widths = re.sub(r"\{(\w+)\}(?=\w*[{*])", r"{\1:2}", pattern)
    remedy = f'Where fields touch, give their numbers of characters, as in "{widths}". ' * (widths != pattern)
    rows = []
    for path in paths:
        one, other = (each.search(without_suffix(composed(path))) for each in (shortest, longest))
        if not (one and other):
            faults.add(
                f"Names that do not fit {pattern}. {remedy}Exclude them, or change the pattern: "
                "* skips any text, and a field written {person*} may contain the separator.",
                [path],
            )
        elif one.groups() != other.groups():
            faults.add(f"Names that fit {pattern} in two ways. {remedy}Or give a manifest.", [path])
        else:
            rows.append({"path": path, **one.groupdict()})
    return Catalogue(with_numbers(pd.DataFrame(rows, columns=["path", *shortest.groupindex], dtype=str)))


def _compile(pattern: str, longest: bool) -> re.Pattern[str]:
    """The expression in which each field that no separator ends is as short, or as long, as it can be."""
    plain = without_suffix(composed(pattern))
    texts, fields = _FIELD.split(plain)[::3], _FIELD.split(plain)[1::3]
    if "person" not in fields or "path" in fields or re.search("[{}]", "".join(texts)):
        raise ValueError(
            f"The pattern {pattern} must hold {{person}}, and may hold other one-word fields but {{path}}, "
            'as in "{person}_{condition}".'
        )
    # A field stops at a separator, so that a name can be read in one way only.
    separators = re.escape("".join(mark for mark in "".join(texts[1:-1]) if not mark.isalnum()))
    parts = _TOKEN.split(plain)
    expression = re.escape(parts[0])
    for token, text, following in zip(parts[1::2], parts[2::2], [*parts[3::2], ""], strict=True):
        name, kind = field.groups() if (field := _FIELD.fullmatch(token)) else ("", "")
        unseparated = longest and (not text or text.isalnum())
        if not name:
            expression += "[^/]*?" if unseparated else "[^/]*"
        elif f"(?P<{name}>" in expression:
            expression += f"(?P={name})"
        elif kind.startswith(":"):
            expression += f"(?P<{name}>[^/]{{{kind[1:]}}})"
        else:
            expression += f"(?P<{name}>[^/{'' if kind else separators}]+{'' if unseparated else '?'})"
        # Fields of no fixed width that touch meet where digits and letters do, as in "12b".
        touching = following and not text and ":" not in token + following
        expression += _CHANGE_OF_KIND if touching else re.escape(text)
    return re.compile(f"(?:^|/){expression}$")
