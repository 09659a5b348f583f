"""What comes with odvlab: its notebooks and tables, the datasets that it knows, and its versions."""

import platform
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent
_LIBRARIES = ("odvlab", "numpy", "scipy", "scikit-learn", "pandas", "pillow")


def bundled(folder: str) -> Path:
    """Locate "notebooks", "data/published" or "data/recorded", in a wheel or in a checkout."""
    in_wheel = _PACKAGE / "bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / folder


def versions() -> dict[str, str]:
    """The versions of everything that can change a number."""
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
