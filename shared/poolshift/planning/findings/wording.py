"""These functions write numbers, lists and times for a finding's one sentence."""

from collections.abc import Iterable
from datetime import UTC, datetime

_MOST_LISTED = 5


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


def listed(names: Iterable[str]) -> str:
    """Lists every name, in order: `a, b and c`."""
    return _joined(sorted(set(names)))


def a_few(names: Iterable[str]) -> str:
    """Lists the first few names and counts the rest. That suits a line of progress; a finding names them all."""
    shown = sorted(set(names))
    if len(shown) > _MOST_LISTED + 1:
        shown[_MOST_LISTED:] = [f"{len(shown) - _MOST_LISTED} more"]
    return _joined(shown)


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def are(names: Iterable[str]) -> str:
    """Lists the names with their verb: `a is`, or `a and b are`."""
    names = set(names)
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'}"


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
