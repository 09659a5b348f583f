"""Messages that name everything wrong with an input at once."""

from collections import defaultdict
from collections.abc import Iterable


def listed(items: Iterable[object], most: int = 10) -> str:
    """Name the first few items, and say how many more there are.

    Parameters
    ----------
    items : iterable
        Anything that prints.
    most : int
        How many to name.

    Returns
    -------
    str
        Such as "a, b and 3 more".
    """
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(count: int, one: str, many: str = "") -> str:
    """Put a number before a noun.

    Parameters
    ----------
    count : int
        The number.
    one, many : str
        The singular, and the plural if it is not the singular with an "s".

    Returns
    -------
    str
        Such as "1 file" or "2 files".
    """
    return f"{count:,} {one if count == 1 else many or one + 's'}"


class Fault(ValueError):
    """What is wrong with one file or row, and the remedy."""


class Faults:
    """Collects faults, so that one run shows all that must be mended. It is true once it holds one.

    Parameters
    ----------
    source : object
        What is being loaded, for the first line of the message.
    """

    def __init__(self, source: object = "") -> None:
        self._source = source
        self._places: dict[str, list[str]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._places)

    def add(self, fault: Fault | str, places: Iterable[str]) -> None:
        """Note a fault.

        Parameters
        ----------
        fault : Fault or str
            What is wrong, and the remedy.
        places : iterable of str
            The files or lines that have it. With none, nothing is noted.
        """
        for place in places:
            self._places[str(fault)].append(place)

    def raise_any(self) -> None:
        """Raise one ValueError that lists each fault with its places, if there are any."""
        lines = [f"- {fault}\n    {listed(places, most=100)}" for fault, places in self._places.items()]
        if lines:
            raise ValueError("\n".join([f"Cannot load {self._source}:", *lines]))
