"""The installed fonts that a figure needs to show names in any script."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font

_MAIN_FONT = "DejaVu Sans"
# Fewer new letters than an alphabet are rare signs, and every further font slows all text down.
_ALPHABET = 24


@cache
def font_families() -> tuple[str, ...]:
    """DejaVu Sans, and after it an installed font for each alphabet that it lacks.

    matplotlib takes each character from the first font that has it. DejaVu Sans comes with matplotlib, so
    Latin, Greek and Cyrillic text looks the same on every machine.
    """
    # matplotlib lists the fonts once, and never notices one that is installed later.
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # It cannot draw with bitmap fonts.
            fontManager.addfont(path)
    paths = {
        font.name: font.fname
        for font in sorted(fontManager.ttflist, key=lambda font: font.fname)
        if (font.style, font.weight, font.stretch) == ("normal", 400, "normal")
        and not font.fname.startswith(matplotlib.get_data_path())
        and Path(font.fname).is_file()
    }
    families, covered = [_MAIN_FONT], _letters(fontManager.findfont(_MAIN_FONT))
    # Fonts without serifs go best with the main one.
    for name in sorted(paths, key=lambda name: ("Sans" not in name, len(name), name)):
        letters = _letters(paths[name])
        if len(letters - covered) >= _ALPHABET:
            families.append(name)
            covered |= letters
    return tuple(families)


def _letters(path: str) -> set[int]:
    """A font's letters in Unicode's basic plane, which holds the scripts in everyday use."""
    return {code for code in FT2Font(path).get_charmap() if code <= 0xFFFF and chr(code).isalpha()}
