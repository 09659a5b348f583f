"""One picture: from a file's bytes to upright grey pixels, and to another size."""

import io
import re
import struct
import sys
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, TiffImageFile

from odvlab.datasets.faults import Fault
from odvlab.datasets.folders import COMPRESSED

Size = tuple[int, int]  # height, width
Pixels = NDArray[Any]  # (h, w): uint8, or floats in [0, 1]

MAX_PIXELS = 80_000_000
LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R 601, as in Pillow

_FORMATS = ("PPM", "JPEG", "PNG", "BMP", "TIFF", "GIF", "WEBP", "JPEG2000", "SUN", "AVIF", "HEIF")
_SUFFIX = re.compile(
    r"\.(p[bgpn]m|jpe?g|jfif|png|bmp|tiff?|gif|webp|jp2|ras|raw|avif|hei[cf])(\.(bz2|gz|xz|z))?$",
    re.IGNORECASE,
)
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, RuntimeError, struct.error)
# What turns a picture upright, by its EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_LARGE = f"Over the limit of {MAX_PIXELS:,} pixels a picture. Shrink them."
_AR_RAW_SHAPE = (3, 576, 768)


def decode(data: bytes, name: str) -> Pixels:
    """Decode the picture in a file, upright and grey.

    Parameters
    ----------
    data : bytes
        The file's content, which decides the format.
    name : str
        The file's name, which matters only for AR's bare .raw.

    Returns
    -------
    ndarray of shape (h, w)
        Grey levels of type uint8, or floats in [0, 1].

    Raises
    ------
    Fault
        If the file is empty, damaged, too large or no picture.
    """
    if not data:
        raise Fault("Empty files. Replace or exclude them.")
    if data.startswith((b"P5\r\n", b"P6\r\n")):
        # Pillow would read such a file as a sheared picture, with no error.
        raise Fault("Binary PGM or PPM files damaged by a line-ending conversion. Get a clean copy.")
    if COMPRESSED.sub("", name).lower().endswith(".raw") and len(data) == np.prod(_AR_RAW_SHAPE):
        return np.tensordot(LUMA / 255, np.frombuffer(data, np.uint8).reshape(_AR_RAW_SHAPE), axes=1)
    try:
        with warnings.catch_warnings(action="ignore"):  # What Pillow warns of is either harmless or a fault.
            return _grey(Image.open(io.BytesIO(data), formats=_formats()))
    except Fault:
        raise
    except Image.DecompressionBombError as error:
        raise Fault(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        if data[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1") and "HEIF" not in _formats():
            raise Fault(
                f'HEIC pictures need a plug-in: "{sys.executable}" -m pip install pillow-heif'
            ) from error
        raise Fault("Cut short, or not in a known picture format. Convert to PNG or exclude them.") from error
    except _DAMAGE as error:
        raise Fault("Cut short or damaged. Replace or exclude them.") from error


@cache
def _formats() -> tuple[str, ...]:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _upright(picture: Image.Image) -> Image.Image:
    """Only the orientation is read: Pillow's `exif_transpose` fails if any other tag is mistyped."""
    picture.load()
    with suppress(KeyError, *_DAMAGE):
        orientation = picture.getexif()[ExifTags.Base.Orientation]
        return picture.transpose(
            _TURNS[ord(orientation) if isinstance(orientation, bytes) else int(orientation)]
        )
    return picture


def _grey(picture: Image.Image) -> Pixels:
    if picture.width * picture.height > MAX_PIXELS:
        raise Fault(_TOO_LARGE)
    # The further frames of a camera's JPEG (MPO) are previews.
    if picture.format != "MPO" and getattr(picture, "is_animated", False):
        raise Fault("Several frames in one file. Save each face in a file of its own.")
    tags = picture.tag_v2 if isinstance(picture, TiffImageFile) else None
    is_ppm = picture.format == "PPM"
    if tags is None:  # Pillow turns a TIFF upright by itself.
        picture = _upright(picture)
    if picture.mode.startswith("I;16") or (picture.mode == "I" and is_ppm):
        levels = np.asarray(picture) / (2 ** (tags[BITSPERSAMPLE][0] if tags else 16) - 1)
        return 1 - levels if tags and tags.get(PHOTOMETRIC_INTERPRETATION) == 0 else levels
    if picture.mode in ("I", "F"):
        levels = np.asarray(picture, dtype=np.float64)
        if not (levels.min() >= 0 and levels.max() <= 1):
            raise Fault("Signed, 32-bit or float pixels outside 0-1 have no agreed white. Save as 16 bits.")
        return levels
    if picture.has_transparency_data:
        # What lies under a transparent pixel is arbitrary, so it becomes black.
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return np.asarray(picture if picture.mode == "L" else picture.convert("L"))


def to_unit_range(pixels: Pixels) -> Pixels:
    """Scale grey levels so that white is 1.

    Parameters
    ----------
    pixels : ndarray
        Grey levels of type uint8, or floats, which stay as they are.

    Returns
    -------
    ndarray
        Floats of the same shape.
    """
    return pixels / 255 if pixels.dtype == np.uint8 else pixels


def resize(pixels: Pixels, size: Size) -> Pixels:
    """Stretch a picture to a size, by Pillow's antialiased bilinear filter.

    Parameters
    ----------
    pixels : ndarray of shape (h, w)
        Grey levels of type uint8, or floats in [0, 1].
    size : tuple of int
        The new (height, width).

    Returns
    -------
    ndarray of shape `size`
        Floats in [0, 1].
    """
    picture = Image.fromarray(to_unit_range(pixels).astype(np.float32))
    return np.asarray(picture.resize(size[::-1], Image.Resampling.BILINEAR))


def crop_middle(pixels: Pixels, size: Size) -> Pixels:
    """Cut the largest central part that has the proportions of a size, and bring it to that size.

    Parameters
    ----------
    pixels : ndarray of shape (h, w)
        Grey levels of type uint8, or floats in [0, 1].
    size : tuple of int
        The new (height, width).

    Returns
    -------
    ndarray of shape `size`
        Floats in [0, 1].
    """
    scale = min(np.divide(pixels.shape, size))
    top, left = ((pixels.shape - scale * np.array(size)) / 2).round().astype(int)
    return resize(pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left], size)


def check_size(size: Any) -> Size:
    """Raise a ValueError unless something is a size.

    Parameters
    ----------
    size : object
        What a user gave.

    Returns
    -------
    tuple of int
        The (height, width), both positive.
    """
    sides = np.asarray(size)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise ValueError(f"A size is (height, width) in whole pixels, such as (80, 80), not {size!r}.")
    return int(sides[0]), int(sides[1])


def without_suffix(name: str) -> str:
    """Drop a picture's extension.

    Parameters
    ----------
    name : str
        A file's name or path.

    Returns
    -------
    str
        The name without an ending such as ".png" or ".tif.bz2". Any other ending stays.
    """
    return _SUFFIX.sub("", name)
