"""From a method as it is typed on the command line to an estimator."""

import ast
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

import odvlab


def parse_method(text: str) -> Any:
    """Steps joined by + outside brackets, as one estimator.

    A step is a name in `odvlab`, in any case, or ``module:name``, and then any settings in brackets.

    Examples
    --------
    >>> parse_method("UnitLength + odv(n_vectors=3)")[-1].n_vectors
    3
    """
    steps = [_step(part.strip()) for part in re.split(r"\+(?![^()]*\))", text)]
    return steps[0] if len(steps) == 1 else make_pipeline(*steps)


def _step(text: str) -> Any:
    name, bracket, settings = text.partition("(")
    known = {key: value for key in dir(odvlab) if hasattr(value := getattr(odvlab, key), "fit")}
    by_lower_case = {key.lower(): value for key, value in known.items()}
    if ":" not in name and name.lower() not in by_lower_case:
        raise ValueError(f"No method {name!r}. Use module:name for your own, or {', '.join(sorted(known))}.")
    if ":" in name and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = (
            pkgutil.resolve_name(name.replace(".py:", ":")) if ":" in name else by_lower_case[name.lower()]
        )
        call: Any = ast.parse(f"call({settings if bracket else ')'}", mode="eval").body
        values = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        ready = hasattr(found, "fit") and not isinstance(found, type) and not bracket
        return found if ready else found(*map(ast.literal_eval, call.args), **values)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot make the method {text}: {error}") from error
